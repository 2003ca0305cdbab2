// Which core owns each way, and whether a lock or an unlock may go ahead.
//
// A lock names a number of ways and gets the lowest that are free, so monitors on different cores
// need no table of their own. One way always stays shared.
module rf_cache_locks #(
  parameter int unsigned Cores = 4,
  parameter int unsigned Ways  = 4
) (
  input  logic                     clk_i,
  input  logic                     rst_ni,

  input  logic [$clog2(Cores)-1:0] core_i,
  output logic [Ways-1:0]          partition_o,  // The ways that this core uses

  input  logic                     lock_i,       // Or else unlock
  input  logic                     machine_i,
  input  logic [$clog2(Ways):0]    count_i,
  output logic [2:0]               status_o,     // status_e
  output logic [Ways-1:0]          moving_o,     // The ways that would change hands
  input  logic                     commit_i      // They are empty now.
);

  logic [Ways-1:0] locked_q;
  logic [Ways-1:0] free, own, offer;
  logic            holds_lock;

  for (genvar w = 0; w < Ways; w++) begin : gen_owners
    logic [$clog2(Cores)-1:0] owner_q;

    always_ff @(posedge clk_i) begin
      if (commit_i && moving_o[w]) owner_q <= core_i;
    end

    assign own[w] = locked_q[w] & (owner_q == core_i);
  end

  assign free        = ~locked_q;
  assign holds_lock  = |own;
  assign partition_o = holds_lock ? own : free;

  logic [$clog2(Ways):0] offered;

  always_comb begin
    offered = '0;
    for (int unsigned w = 0; w < Ways; w++) begin
      offer[w] = free[w] & (offered != count_i);
      if (offer[w]) offered = offered + 1'b1;
    end
  end

  assign moving_o = lock_i ? offer : own;

  always_comb begin
    if (!machine_i) begin
      status_o = rf_cache_pkg::StatusDenied;
    end else if (!lock_i) begin
      status_o = holds_lock ? rf_cache_pkg::StatusOk : rf_cache_pkg::StatusNotLocked;
    end else if (holds_lock) begin
      status_o = rf_cache_pkg::StatusLocked;
    end else if (offer == '0 || offer == free) begin
      status_o = rf_cache_pkg::StatusWays;
    end else begin
      status_o = rf_cache_pkg::StatusOk;
    end
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      locked_q <= '0;
    end else if (commit_i) begin
      locked_q <= locked_q ^ moving_o;
    end
  end

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  OneWayStaysShared: assert property (@(posedge clk_i) disable iff (!rst_ni) |free);
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
