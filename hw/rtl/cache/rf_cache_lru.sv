// Chooses the way to replace: a partition's first empty one, or else its least recently used.
//
// A set has a bit for each pair of ways, which says which of the two was used last. The choice
// reads only pairs within the partition, and only its own accesses write those. A tree's bits would
// be fewer, but partitions would share them, and could signal through them.
//
// A way changes partition only when it is empty, and its next use rewrites all its pairs. So the
// bits need no clearing, at a reset or at an unlock.
module rf_cache_lru #(
  parameter int unsigned Ways    = 4,
  parameter int unsigned SetBits = 6
) (
  input  logic               clk_i,

  input  logic [SetBits-1:0] rset_i,       // A cycle ahead of the rest
  input  logic [Ways-1:0]    partition_i,
  input  logic [Ways-1:0]    valid_i,
  output logic [Ways-1:0]    victim_o,

  input  logic [SetBits-1:0] wset_i,
  input  logic [Ways-1:0]    used_i        // One way, or none
);

  localparam int unsigned Pairs = Ways * (Ways - 1) / 2;

  // For ways i > j, bit i(i - 1)/2 + j says that i is the older.
  logic [Pairs-1:0] order, next_order;
  logic [Ways-1:0]  oldest, empty, candidates;

  rf_cache_ram #(
    .AddrWidth(SetBits),
    .LaneWidth(Pairs)
  ) u_order (
    .clk_i,
    .raddr_i(rset_i),
    .rdata_o(order),
    .we_i   (|used_i),
    .waddr_i(wset_i),
    .wdata_i(next_order)
  );

  for (genvar i = 0; i < Ways; i++) begin : gen_ways
    logic [Ways-1:0] older_than_i;

    for (genvar j = 0; j < Ways; j++) begin : gen_rivals
      if (i > j) begin : gen_lower
        localparam int unsigned Pair = i * (i - 1) / 2 + j;
        assign older_than_i[j]  = ~order[Pair];
        assign next_order[Pair] = used_i[j] | (order[Pair] & ~used_i[i]);
      end else if (i < j) begin : gen_higher
        assign older_than_i[j] = order[j*(j-1)/2+i];
      end else begin : gen_self
        assign older_than_i[j] = 1'b0;
      end
    end

    assign oldest[i] = partition_i[i] & ~|(older_than_i & partition_i);
  end

  assign empty      = partition_i & ~valid_i;
  assign candidates = |empty ? empty : oldest;
  assign victim_o   = candidates & -candidates;

endmodule
