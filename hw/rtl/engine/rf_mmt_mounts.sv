// The mount table: the roots of the 32 subtrees in use, replaced by a clock.
//
// One way is selected at a time, by a look-up that hits or a sweep that ends. The outputs, and the
// two writes, are that way's from the next cycle on.

module rf_mmt_mounts (
  input  logic                 clk_i,
  input  logic                 rst_ni,

  input  rf_mmt_pkg::subtree_t subtree_i,

  // hit_o answers in the next cycle.
  input  logic                 find_i,
  output logic                 hit_o,

  // Moves the hand one way on. It spares a way that was used since it last came by.
  input  logic                 sweep_i,
  output logic                 victim_o,

  // fill_i mounts subtree_i with the meta-zone's root, and update_i makes a root newer than that.
  input  logic                 fill_i,
  input  logic                 update_i,
  input  rf_mmt_pkg::root_t    root_i,

  output rf_mmt_pkg::subtree_t subtree_o,
  output rf_mmt_pkg::root_t    root_o,
  output logic                 changed_o
);

  localparam int Ways = 32;

  logic [16:0]     subtrees_q[Ways];
  logic [97:0]     roots_q[Ways];
  logic [Ways-1:0] valid_q, used_q, changed_q, match;
  logic [4:0]      way_q, hand_q, hand_d, matching_way;

  always_comb begin
    match        = '0;
    matching_way = '0;
    if (find_i) begin
      for (int i = 0; i < Ways; i++) begin
        match[i] = valid_q[i] && subtrees_q[i] == subtree_i;
        if (match[i]) matching_way = matching_way | 5'(i);
      end
    end
  end

  assign hand_d   = hand_q + 5'd1;
  assign victim_o = !used_q[hand_d];

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      valid_q   <= '0;
      used_q    <= '0;
      changed_q <= '0;
      way_q     <= '0;
      hand_q    <= '0;
      hit_o     <= 1'b0;
    end else if (find_i) begin
      hit_o  <= match != '0;
      way_q  <= matching_way;
      used_q <= used_q | match;
    end else if (sweep_i) begin
      hand_q         <= hand_d;
      way_q          <= hand_d;
      used_q[hand_d] <= 1'b0;
    end else if (fill_i || update_i) begin
      valid_q[way_q]   <= 1'b1;
      used_q[way_q]    <= 1'b1;
      changed_q[way_q] <= update_i;
    end
  end

  always_ff @(posedge clk_i) begin
    if (fill_i) subtrees_q[way_q] <= subtree_i;
    if (fill_i || update_i) roots_q[way_q] <= root_i;
  end

  assign subtree_o = subtrees_q[way_q];
  assign root_o    = roots_q[way_q];
  assign changed_o = changed_q[way_q];

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  OneOrder: assert property (@(posedge clk_i) disable iff (!rst_ni)
      $onehot0({find_i, sweep_i, fill_i, update_i}));
  MountedOnce: assert property (@(posedge clk_i) disable iff (!rst_ni) $onehot0(match));
  UpdatesItsOwn: assert property (@(posedge clk_i) disable iff (!rst_ni)
      update_i |-> valid_q[way_q] && subtree_o == subtree_i);
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
