// Reads a child's counter out of a node.
//
//          447               96 95     69 68   64 63      0
//   inner | 32 locals of 11 b  |  extra  | owner | global  |
//   leaf  | 64 locals of 6 b                     | global  |
//
// The extra counter extends the local one of its owner, and of no other child.

module rf_mmt_counter (
  input  rf_mmt_pkg::node_t    node_i,
  input  logic                 leaf_i,
  input  logic [5:0]           child_i,
  output rf_mmt_pkg::counter_t counter_o
);

  logic [351:0] inner_locals;
  logic [383:0] leaf_locals;
  logic [26:0]  extra;

  assign inner_locals = node_i[447:96];
  assign leaf_locals  = node_i[447:64];
  assign extra        = node_i[68:64] == child_i[4:0] ? node_i[95:69] : '0;

  assign counter_o.major = node_i[63:0];
  assign counter_o.minor = leaf_i ? {32'b0, leaf_locals[child_i * 6 +: 6]}
                                  : {extra, inner_locals[child_i[4:0] * 11 +: 11]};

endmodule
