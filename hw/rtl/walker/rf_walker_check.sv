// The check of the Guarded Page Table: may a walk use this table, or this leaf?
//
//       leaves        middles         roots          limit
//   ------|--------------|--------------|--------------|------> physical pages
//           leaf tables   middle tables      roots
//
//                Table                  Leaf, over its whole span
//   Host         in its level's part    outside the area, or read-only if control.readable
//   Enclave      outside the area       outside the area
//
// A walk meets one of these at a time, and each asks whether some pages overlap a range. So one
// pair of comparators serves them all.
module rf_walker_check (
  input  rf_walker_pkg::control_t            control_i,
  input  rf_walker_pkg::area_t               area_i,

  input  logic [1:0]                         priv_i,
  input  logic [rf_walker_pkg::PpnWidth-1:0] ppn_i,
  input  logic [1:0]                         level_i,
  input  logic                               leaf_i,      // ppn_i is aligned to its span.
  input  logic                               writable_i,  // The leaf's W bit

  output logic                               violation_o
);

  logic guarded, enclave, host_table;

  // An enclave runs only in user mode, so a stale enclave bit excuses no kernel.
  assign guarded    = control_i.guard & (priv_i != rf_walker_pkg::PrivMachine);
  assign enclave    = control_i.enclave & (priv_i == rf_walker_pkg::PrivUser);
  assign host_table = ~enclave & ~leaf_i;

  logic [rf_walker_pkg::PpnWidth-1:0] range_start, range_end, last_ppn;
  logic                               overlaps, excused;

  always_comb begin
    range_start = area_i.leaves;
    range_end   = area_i.limit;
    if (host_table) begin
      unique case (level_i)
        rf_walker_pkg::LevelRoot: begin
          range_start = area_i.roots;
        end
        rf_walker_pkg::LevelMiddle: begin
          range_start = area_i.middles;
          range_end   = area_i.roots;
        end
        default: begin
          range_end   = area_i.middles;
        end
      endcase
    end
  end

  assign last_ppn = leaf_i ? ppn_i | rf_walker_pkg::span_mask(level_i) : ppn_i;
  assign overlaps = (last_ppn >= range_start) & (ppn_i < range_end);

  // It is the leaf that must be read-only, not this access, because a TLB will keep the leaf.
  assign excused = control_i.readable & ~enclave & leaf_i & ~writable_i;

  assign violation_o = guarded & (host_table ? ~overlaps : overlaps & ~excused);

endmodule
