// Writes a line to memory, then reads one, or does either or neither.
//
// Each word is a request, and none waits for an earlier one's answer. So a write-back delays a fill
// by its eight words, and not by memory's latency.
module rf_cache_burst (
  input  logic                              clk_i,
  input  logic                              rst_ni,

  input  logic                              active_i,        // These three hold until done_o.
  input  logic                              write_i,
  input  logic                              read_i,
  output logic                              done_o,

  output logic [rf_cache_pkg::WordBits-1:0] req_word_o,      // The word on offer
  output logic [rf_cache_pkg::WordBits-1:0] next_word_o,     // The next cycle's, to send or to fill
  output logic                              fill_o,          // A word has been read,
  output logic [rf_cache_pkg::WordBits-1:0] fill_word_o,     // and this is its place.
  output logic                              read_failed_o,   // Holds until done_o.
  output logic                              write_failed_o,  // For one cycle

  output logic                              mem_req_o,
  input  logic                              mem_gnt_i,
  output logic                              mem_we_o,
  input  logic                              mem_rvalid_i,
  input  logic                              mem_err_i
);

  localparam int unsigned WordBits = rf_cache_pkg::WordBits;

  // Each count is of whole lines, in two bits, and then of words.
  logic [WordBits+1:0] total, sent_q, sent_d, answered_q, answered_d;
  logic                answers_write, sends_write_next, read_failed_q;

  assign total      = {write_i & read_i, write_i ^ read_i, {WordBits{1'b0}}};
  assign sent_d     = (mem_req_o && mem_gnt_i) ? sent_q + 1'b1 : sent_q;
  assign answered_d = mem_rvalid_i ? answered_q + 1'b1 : answered_q;
  assign done_o     = active_i & (answered_d == total);

  assign mem_req_o        = active_i & (sent_q != total);
  assign mem_we_o         = write_i & (sent_q[WordBits+:2] == '0);
  assign sends_write_next = write_i & (sent_d[WordBits+:2] == '0);
  assign answers_write    = write_i & (answered_q[WordBits+:2] == '0);

  assign req_word_o     = sent_q[WordBits-1:0];
  assign next_word_o    = sends_write_next ? sent_d[WordBits-1:0] : answered_d[WordBits-1:0];
  assign fill_o         = mem_rvalid_i & ~answers_write;
  assign fill_word_o    = answered_q[WordBits-1:0];
  assign read_failed_o  = read_failed_q | (fill_o & mem_err_i);
  assign write_failed_o = mem_rvalid_i & answers_write & mem_err_i;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      sent_q        <= '0;
      answered_q    <= '0;
      read_failed_q <= 1'b0;
    end else begin
      sent_q        <= done_o ? '0 : sent_d;
      answered_q    <= done_o ? '0 : answered_d;
      read_failed_q <= ~done_o & read_failed_o;
    end
  end

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  MemoryAnswersOnlyRequests: assert property (@(posedge clk_i) disable iff (!rst_ni)
    mem_rvalid_i |-> answered_q < sent_q);
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
