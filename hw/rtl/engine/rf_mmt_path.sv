// The four lines from the top of a tree to one of its lowest, and where each is in memory.
//
//   level   in a subtree   in the root tree    its counter is in
//     0     inner node     inner node          top_i, on the chip
//     1     inner node     inner node          level 0
//     2     leaf           inner node          level 1
//     3     data line      line of four roots  level 2
//
// The two kinds of tree are so alike that they share all of this logic. rf_mmt_walk gives the
// orders, and every input but those holds for a whole walk.

module rf_mmt_path (
  input  logic                 clk_i,
  input  logic                 rst_ni,

  // The path. In the root tree it leads to the root of the subtree that has addr_i.
  input  logic [127:0]         key_i,
  input  logic                 roots_i,
  input  logic                 plain_i,
  input  rf_mmt_pkg::addr_t    addr_i,
  input  rf_mmt_pkg::addr_t    base_i,
  input  rf_mmt_pkg::stamp_t   top_i,

  // The level being worked on. sibling_i is XORed into its line's place among its parent's
  // children, and fresh_i has it sealed under the next stamp instead of its parent's counter.
  input  logic [1:0]           level_i,
  input  logic [5:0]           sibling_i,
  input  logic                 fresh_i,
  input  rf_mmt_pkg::stamp_t   stamp_i,

  // Orders for each slot, and their progress.
  input  logic [3:0]           load_i,
  input  logic [3:0]           store_i,
  input  logic [3:0]           clear_i,
  output logic                 leaf_arrived_o,
  output logic                 idle_o,
  output logic                 fail_o,

  // Advancing the counter of the line at level_i: what that would take, and the order to do it.
  input  logic                 consider_i,
  output logic                 renew_o,
  output logic                 displaces_o,
  input  logic                 advance_i,
  output logic                 written_o,

  // The lowest line. change_i XORs the pad into a data line, or puts root_i into a line of roots.
  input  logic                 change_i,
  input  rf_mmt_pkg::line_t    pad_i,
  output rf_mmt_pkg::line_t    data_o,
  input  rf_mmt_pkg::root_t    root_i,
  output rf_mmt_pkg::root_t    root_o,

  // What names the keystream of the data line: under its present counter, or its next.
  input  logic                 next_i,
  output rf_mmt_pkg::addr_t    data_addr_o,
  output rf_mmt_pkg::stamp_t   data_major_o,
  output logic [5:0]           data_minor_o,

  // Transfers. Sources 0 to 3 are the slots' lines, and 4 is the tag of the lowest.
  output logic [4:0]           mem_ask_o,
  input  logic [2:0]           mem_source_i,
  output logic                 mem_write_o,
  output rf_mmt_pkg::addr_t    mem_addr_o,
  output logic [2:0]           mem_tag_word_o,
  output rf_mmt_pkg::line_t    mem_wdata_o,
  input  logic [4:0]           mem_end_i,
  input  logic                 mem_error_i,
  input  rf_mmt_pkg::line_t    mem_rdata_i
);

  ////////////
  // Places //
  ////////////

  rf_mmt_pkg::subtree_t subtree;
  logic [15:0]          route, lowest;
  logic [5:0]           own[4], child[4];
  logic [15:0]          number[4], tag_number;
  logic [31:0]          tree_name;

  assign subtree = addr_i[32:16];
  assign route   = roots_i ? {subtree[16:7], 1'b0, subtree[6:2]} : addr_i[15:0];

  // Each line's place among its parent's children: that of the path, and that of the slot now.
  assign own[0] = '0;
  assign own[1] = {1'b0, route[15:11]};
  assign own[2] = {1'b0, route[10:6]};
  assign own[3] = route[5:0];
  for (genvar l = 0; l < 4; l++) begin : g_children
    assign child[l] = own[l] ^ (level_i == 2'(l) ? sibling_i : '0);
  end

  assign lowest = roots_i ? {1'b0, route[15:6], child[3][4:0]} : {route[15:6], child[3]};

  assign number[0]  = 16'd0;
  assign number[1]  = 16'd1 + {11'b0, child[1][4:0]};
  assign number[2]  = 16'd33 + {6'b0, route[15:11], child[2][4:0]};
  assign number[3]  = 16'(rf_mmt_pkg::Nodes) + lowest;
  assign tag_number = {3'b0, lowest[15:3]} +
      (roots_i ? 16'(rf_mmt_pkg::Nodes + rf_mmt_pkg::RootLines) : 16'(rf_mmt_pkg::Nodes));

  // The root tree is named as if it were one more subtree.
  assign tree_name   = roots_i ? 32'd1 << rf_mmt_pkg::SubtreeBits : {15'b0, subtree};
  assign data_addr_o = {subtree, lowest};

  ///////////
  // Slots //
  ///////////

  logic [511:0] line[4];
  logic [63:0]  tag[4];
  logic [101:0] counter[4];
  logic [3:0]   arrived, idle, fail, writing;
  logic [511:0] changed;
  logic [447:0] advanced;

  for (genvar l = 0; l < 4; l++) begin : g_levels
    localparam bit Lowest = l == 3;

    logic       is_data, parent_arrived;
    logic [1:0] ask;

    assign is_data = Lowest && !roots_i;

    if (l == 0) begin : g_top
      assign counter[l]     = {top_i, 37'b0, top_i != '0};
      assign parent_arrived = 1'b1;
    end else begin : g_child
      rf_mmt_counter u_counter (
        .node_i   (line[l-1][447:0]),
        .leaf_i   (is_data),
        .child_i  (child[l]),
        .counter_o(counter[l])
      );
      assign parent_arrived = arrived[l-1];
    end

    rf_mmt_slot #(.TagApart(Lowest)) u_slot (
      .clk_i,
      .rst_ni,
      .key_i,
      .place_i        (is_data ? {1'b1, 30'b0, data_addr_o} : {tree_name, 16'b0, number[l]}),
      .counter_i      (fresh_i && level_i == 2'(l) ? {stamp_i, 38'd1} : counter[l]),
      .counter_valid_i(parent_arrived),
      .plain_i        (Lowest && plain_i),
      .load_i         (load_i[l]),
      .store_i        (store_i[l]),
      .clear_i        (clear_i[l]),
      .write_i        (Lowest ? change_i : advance_i && level_i == 2'(l + 1)),
      .wdata_i        (Lowest ? changed : {64'b0, advanced}),
      .line_o         (line[l]),
      .tag_o          (tag[l]),
      .arrived_o      (arrived[l]),
      .idle_o         (idle[l]),
      .fail_o         (fail[l]),
      .mem_ask_o      (ask),
      .mem_write_o    (writing[l]),
      .mem_end_i      ({Lowest && mem_end_i[4], mem_end_i[l]}),
      .mem_error_i,
      .mem_line_i     (mem_rdata_i),
      .mem_tag_i      (mem_rdata_i[{Lowest ? mem_tag_word_o : 3'd7, 6'b0} +: 64])
    );

    assign mem_ask_o[l] = ask[0];
    if (Lowest) begin : g_tag_apart
      assign mem_ask_o[4] = ask[1];
    end else begin : g_tag_within
      logic unused_ask;
      assign unused_ask = ask[1];
    end
  end

  logic unused_arrived;

  assign unused_arrived = arrived[3];
  assign leaf_arrived_o = arrived[2];
  assign idle_o         = &idle;
  assign fail_o         = |fail;
  assign written_o      = counter[level_i][37:0] != '0;

  //////////////
  // Counters //
  //////////////

  rf_mmt_pkg::counter_t present, next;
  logic                 unused_minors;

  rf_mmt_advance u_advance (
    .node_i  (level_i == 2'd3 ? line[2][447:0] : level_i == 2'd2 ? line[1][447:0] : line[0][447:0]),
    .leaf_i  (level_i == 2'd3 && !roots_i),
    .child_i (own[level_i]),
    .stamp_i,
    .next_o  (next),
    .renew_o,
    .enable_i(consider_i),
    .node_o  (advanced),
    .displaces_o
  );

  assign present       = counter[3];
  assign data_major_o  = next_i ? next.major : present.major;
  assign data_minor_o  = next_i ? next.minor[5:0] : present.minor[5:0];
  assign unused_minors = ^{next.minor[37:6], present.minor[37:6]};

  /////////////////////
  // The lowest line //
  /////////////////////

  // In memory a root is two words: one more than its metadata's address, then its stamp.
  logic [511:0] roots;
  logic [127:0] old_root, new_root;
  logic         unused_root;

  assign roots       = line[3];
  assign old_root    = roots[{subtree[1:0], 7'b0} +: 128];
  assign new_root    = {root_i.stamp, 25'b0, root_i.base, 5'b0, root_i.allocated};
  assign root_o      = {old_root[0], old_root[38:6], old_root[127:64]};
  assign unused_root = ^{old_root[63:39], old_root[5:1]};

  assign data_o = line[3] ^ pad_i;

  for (genvar i = 0; i < 4; i++) begin : g_quarters
    assign changed[128 * i +: 128] = !roots_i              ? data_o[128 * i +: 128] :
                                     subtree[1:0] == 2'(i) ? new_root : roots[128 * i +: 128];
  end

  ///////////////
  // Transfers //
  ///////////////

  logic       is_tag;
  logic [1:0] sender;

  assign is_tag = mem_source_i[2];
  assign sender = is_tag ? 2'd3 : mem_source_i[1:0];

  assign mem_write_o    = writing[sender];
  assign mem_tag_word_o = lowest[2:0];
  assign mem_addr_o     = mem_source_i == 3'd3 && !roots_i ? data_addr_o :
                          base_i + {17'b0, is_tag ? tag_number : number[sender]};

  always_comb begin
    unique case (mem_source_i)
      3'd0:    mem_wdata_o = {tag[0], line[0][447:0]};
      3'd1:    mem_wdata_o = {tag[1], line[1][447:0]};
      3'd2:    mem_wdata_o = {tag[2], line[2][447:0]};
      3'd3:    mem_wdata_o = line[3];
      default: mem_wdata_o = {8{tag[3]}};
    endcase
  end

endmodule
