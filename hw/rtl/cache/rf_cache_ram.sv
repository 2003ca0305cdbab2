// A memory with one port for reading and one for writing, for a macro or a block RAM to replace.
//
// A read takes a cycle. The cache never uses a read of what is written in the same cycle, unless
// the write repeats an earlier one.
module rf_cache_ram #(
  parameter int unsigned AddrWidth = 6,
  parameter int unsigned LaneWidth = 8,
  parameter int unsigned Lanes     = 1   // Each has its own write enable.
) (
  input  logic                       clk_i,

  input  logic [AddrWidth-1:0]       raddr_i,
  output logic [Lanes*LaneWidth-1:0] rdata_o,

  input  logic [Lanes-1:0]           we_i,
  input  logic [AddrWidth-1:0]       waddr_i,
  input  logic [Lanes*LaneWidth-1:0] wdata_i
);

  logic [Lanes*LaneWidth-1:0] mem[2**AddrWidth];

  always_ff @(posedge clk_i) begin
    rdata_o <= mem[raddr_i];
    for (int unsigned i = 0; i < Lanes; i++) begin
      if (we_i[i]) mem[waddr_i][i*LaneWidth+:LaneWidth] <= wdata_i[i*LaneWidth+:LaneWidth];
    end
  end

endmodule
