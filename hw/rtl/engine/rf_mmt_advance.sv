// Gives one child of a node a counter that it has never had. rf_mmt_counter draws the two layouts.
//
// Usually the child's local counter goes up by one. When that is full, an inner node carries into
// its extra counter, unless another child has used it: taking it would lower that child's counter.
// Otherwise the node is renewed. Its global counter becomes a stamp, and each written child starts
// again from one, so the child's siblings must be sealed again.

module rf_mmt_advance (
  input  rf_mmt_pkg::node_t    node_i,
  input  logic                 leaf_i,
  input  logic [5:0]           child_i,
  input  rf_mmt_pkg::stamp_t   stamp_i,

  output rf_mmt_pkg::counter_t next_o,
  output logic                 renew_o,

  // The wide logic is still unless it is asked for.
  input  logic                 enable_i,
  output rf_mmt_pkg::node_t    node_o,
  output logic                 displaces_o
);

  rf_mmt_pkg::counter_t current;
  logic [4:0]           owner;
  logic [26:0]          extra;
  logic                 local_full, can_carry;
  logic [37:0]          minor;
  logic                 own, written;

  rf_mmt_counter u_current (.node_i, .leaf_i, .child_i, .counter_o(current));

  assign {extra, owner} = node_i[95:64];

  assign local_full = leaf_i ? &current.minor[5:0] : &current.minor[10:0];
  assign can_carry  = !leaf_i && (owner == child_i[4:0] || extra == '0) && extra != '1;
  // A node that was never written, or was cleared, has no stamp to count on from.
  assign renew_o    = current.major == '0 || (local_full && !can_carry);

  assign minor  = renew_o ? 38'd1 : current.minor + 38'd1;
  assign next_o = {renew_o ? stamp_i : current.major, minor};

  always_comb begin
    node_o      = node_i;
    displaces_o = 1'b0;
    own         = 1'b0;
    written     = 1'b0;

    if (enable_i && leaf_i) begin
      if (renew_o) node_o[63:0] = stamp_i;
      for (int i = 0; i < 64; i++) begin
        own     = child_i == 6'(i);
        written = node_i[64 + 6 * i +: 6] != '0;
        if (own || renew_o) node_o[64 + 6 * i +: 6] = own ? minor[5:0] : {5'b0, written};
        displaces_o = displaces_o | (renew_o & written & ~own);
      end
    end else if (enable_i) begin
      if (renew_o) node_o[95:0] = {32'b0, stamp_i};
      else if (local_full) node_o[95:64] = {minor[37:11], child_i[4:0]};
      for (int i = 0; i < 32; i++) begin
        own     = child_i[4:0] == 5'(i);
        written = node_i[96 + 11 * i +: 11] != '0 || (owner == 5'(i) && extra != '0);
        if (own || renew_o) node_o[96 + 11 * i +: 11] = own ? minor[10:0] : {10'b0, written};
        displaces_o = displaces_o | (renew_o & written & ~own);
      end
    end
  end

endmodule
