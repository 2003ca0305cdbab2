// Moves one line over the bus, as eight requests that do not wait for each other's answers.
module rf_cache_burst (
  input  logic                              clk_i,
  input  logic                              rst_ni,

  input  logic                              active_i,     // Held until done_o
  input  logic                              write_i,
  output logic                              done_o,
  output logic                              failed_o,     // With done_o: a word was refused.

  output logic [rf_cache_pkg::WordBits-1:0] req_word_o,   // The word on offer
  output logic [rf_cache_pkg::WordBits-1:0] rsp_word_o,   // The word that is answered next
  output logic [rf_cache_pkg::WordBits-1:0] next_word_o,  // The word to read for the next cycle

  output logic                              mem_req_o,
  input  logic                              mem_gnt_i,
  input  logic                              mem_rvalid_i,
  input  logic                              mem_err_i
);

  // Both counts wrap to zero, ready for the next line.
  logic [rf_cache_pkg::WordBits-1:0] req_word_q, req_word_d;
  logic [rf_cache_pkg::WordBits-1:0] rsp_word_q, rsp_word_d;
  logic                              all_sent_q, failed_q, sent;

  assign mem_req_o = active_i & ~all_sent_q;
  assign sent      = mem_req_o & mem_gnt_i;

  assign req_word_d = sent ? req_word_q + 1'b1 : req_word_q;
  assign rsp_word_d = mem_rvalid_i ? rsp_word_q + 1'b1 : rsp_word_q;

  assign done_o   = mem_rvalid_i & (&rsp_word_q);
  assign failed_o = failed_q | (mem_rvalid_i & mem_err_i);

  assign req_word_o  = req_word_q;
  assign rsp_word_o  = rsp_word_q;
  assign next_word_o = write_i ? req_word_d : rsp_word_d;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      req_word_q <= '0;
      rsp_word_q <= '0;
      all_sent_q <= 1'b0;
      failed_q   <= 1'b0;
    end else begin
      req_word_q <= req_word_d;
      rsp_word_q <= rsp_word_d;
      all_sent_q <= ~done_o & (all_sent_q | (sent & (&req_word_q)));
      failed_q   <= ~done_o & failed_o;
    end
  end

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  MemoryAnswersOnlyRequests: assert property (@(posedge clk_i) disable iff (!rst_ni)
    mem_rvalid_i |-> all_sent_q || rsp_word_q < req_word_q);
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
