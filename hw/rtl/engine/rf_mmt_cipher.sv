// Counter mode (NIST SP 800-38A) for one line: the pad, and the AES that adds a keystream to it.
//
// The engine only ever XORs the pad with a line, so one operation serves every purpose:
//
//   read     pad = keystream                      line ^ pad is the plaintext
//   write    pad = plaintext ^ keystream             0 ^ pad is the ciphertext
//   reseal   pad = old keystream ^ new keystream  line ^ pad is the new ciphertext
//
// No other register of the engine holds a protected line's plaintext.

module rf_mmt_cipher (
  input  logic               clk_i,
  input  logic               rst_ni,

  input  logic [127:0]       key_i,

  input  logic               set_i,
  input  rf_mmt_pkg::line_t  data_i,
  input  logic               clear_i,

  // Adds a line's keystream. What names it must hold until busy_o falls.
  input  logic               start_i,
  input  rf_mmt_pkg::addr_t  addr_i,
  input  rf_mmt_pkg::stamp_t major_i,
  input  logic [5:0]         minor_i,

  output logic               busy_o,
  output rf_mmt_pkg::line_t  pad_o
);

  logic [1:0]   block_q, block_d;
  logic         aes_start, aes_busy, block_done, line_done;
  logic [127:0] counter, counter_bytes, keystream;

  assign block_done = busy_o & ~aes_busy;
  assign line_done  = block_done & (block_q == 2'd3);
  assign block_d    = block_q + {1'b0, block_done};
  assign aes_start  = start_i | (block_done & ~line_done);

  // The counter block is a big-endian number.
  assign counter = {major_i, 23'b0, addr_i, minor_i, block_d};
  for (genvar i = 0; i < 16; i++) begin : g_bytes
    assign counter_bytes[8 * i +: 8] = counter[8 * (15 - i) +: 8];
  end

  rf_aes128 u_aes (
    .clk_i,
    .rst_ni,
    .start_i(aes_start),
    .key_i,
    .block_i(counter_bytes),
    .busy_o (aes_busy),
    .block_o(keystream)
  );

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      busy_o  <= 1'b0;
      block_q <= '0;
    end else begin
      busy_o  <= start_i | (busy_o & ~line_done);
      block_q <= block_d;
    end
  end

  always_ff @(posedge clk_i) begin
    if (clear_i) begin
      pad_o <= '0;
    end else if (set_i) begin
      pad_o <= data_i;
    end else if (block_done) begin
      for (int i = 0; i < 4; i++) begin
        if (block_q == 2'(i)) pad_o[128 * i +: 128] <= pad_o[128 * i +: 128] ^ keystream;
      end
    end
  end

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  LeftAloneWhileBusy: assert property (@(posedge clk_i) disable iff (!rst_ni)
      busy_o |-> !(start_i || set_i || clear_i));
  CounterHolds: assert property (@(posedge clk_i) disable iff (!rst_ni)
      busy_o && block_q != 2'd0 |-> $stable(major_i) && $stable(minor_i) && $stable(addr_i));
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
