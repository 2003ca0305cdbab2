// The tags and data of every way. All are read at once, and the outputs follow a cycle later.
module rf_cache_ways #(
  parameter int unsigned Ways    = 4,
  parameter int unsigned SetBits = 6,
  parameter int unsigned TagBits = 28
) (
  input  logic                              clk_i,

  input  logic [SetBits-1:0]                rset_i,
  input  logic [rf_cache_pkg::WordBits-1:0] rword_i,

  input  logic [TagBits-1:0]                tag_i,       // The tag to match, and to write
  output logic [Ways-1:0]                   valid_o,
  output logic [Ways-1:0]                   dirty_o,
  output logic [Ways-1:0]                   copies_o,    // The ways that hold that line

  input  logic [Ways-1:0]                   tag_sel_i,   // One way
  output logic [TagBits-1:0]                tag_o,
  input  logic [Ways-1:0]                   data_sel_i,  // Any ways whose words are equal, or none
  output logic [63:0]                       data_o,

  input  logic [SetBits-1:0]                wset_i,
  input  logic [Ways-1:0]                   tag_we_i,
  input  logic                              valid_i,
  input  logic                              dirty_i,
  input  logic [Ways-1:0]                   data_we_i,
  input  logic [rf_cache_pkg::WordBits-1:0] wword_i,
  input  logic [7:0]                        be_i,
  input  logic [63:0]                       data_i
);

  logic [Ways*TagBits-1:0] tags;
  logic [Ways*64-1:0]      words;

  for (genvar w = 0; w < Ways; w++) begin : gen_ways
    rf_cache_ram #(
      .AddrWidth(SetBits),
      .LaneWidth(TagBits + 2)
    ) u_tags (
      .clk_i,
      .raddr_i(rset_i),
      .rdata_o({valid_o[w], dirty_o[w], tags[w*TagBits+:TagBits]}),
      .we_i   (tag_we_i[w]),
      .waddr_i(wset_i),
      .wdata_i({valid_i, dirty_i, tag_i})
    );

    rf_cache_ram #(
      .AddrWidth(SetBits + rf_cache_pkg::WordBits),
      .LaneWidth(8),
      .Lanes    (8)
    ) u_data (
      .clk_i,
      .raddr_i({rset_i, rword_i}),
      .rdata_o(words[w*64+:64]),
      .we_i   (be_i & {8{data_we_i[w]}}),
      .waddr_i({wset_i, wword_i}),
      .wdata_i(data_i)
    );

    assign copies_o[w] = valid_o[w] & (tags[w*TagBits+:TagBits] == tag_i);
  end

  always_comb begin
    tag_o = '0;
    for (int unsigned w = 0; w < Ways; w++) begin
      tag_o |= tags[w*TagBits+:TagBits] & {TagBits{tag_sel_i[w]}};
    end
  end

  always_comb begin
    data_o = '0;
    for (int unsigned w = 0; w < Ways; w++) begin
      data_o |= words[w*64+:64] & {64{data_sel_i[w]}};
    end
  end

endmodule
