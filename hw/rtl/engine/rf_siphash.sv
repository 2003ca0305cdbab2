// SipHash-2-4 (Aumasson and Bernstein), at one round a cycle.
//
// The module asks for the message's words in order, and holds none of them. The caller supplies
// the last with its padding: any odd bytes, and the length in the top byte. A message of n such
// words keeps busy_o high for the 2n + 4 cycles after start_i. hash_o is valid from then on.

module rf_siphash (
  input  logic         clk_i,
  input  logic         rst_ni,

  input  logic         start_i,
  input  logic [127:0] key_i,

  output logic [3:0]   index_o,
  input  logic [63:0]  word_i,
  input  logic         last_i,

  output logic         busy_o,
  output logic [63:0]  hash_o
);

  // A state is {v3, v2, v1, v0}.
  localparam logic [255:0] Initial = {"tedbytes", "lygenera", "dorandom", "somepseu"};

  function automatic logic [255:0] sip_round(logic [63:0] v3_in, v2_in, v1_in, v0_in);
    logic [63:0] v0, v1, v2, v3;
    v0 = v0_in + v1_in;
    v2 = v2_in + v3_in;
    v1 = {v1_in[50:0], v1_in[63:51]} ^ v0;
    v3 = {v3_in[47:0], v3_in[63:48]} ^ v2;
    v0 = {v0[31:0], v0[63:32]} + v3;
    v2 = v2 + v1;
    v1 = {v1[46:0], v1[63:47]} ^ v2;
    v3 = {v3[42:0], v3[63:43]} ^ v0;
    sip_round = {v3, v2[31:0], v2[63:32], v1, v0};
  endfunction

  logic [63:0] v0_q, v1_q, v2_q, v3_q;
  logic [4:0]  round_q;
  logic        absorbing_q, finishing_q;
  logic        opens_word, closes_word, closes_message;

  assign opens_word     = absorbing_q & ~round_q[0];
  assign closes_word    = absorbing_q & round_q[0];
  assign closes_message = closes_word & last_i;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      absorbing_q <= 1'b0;
      finishing_q <= 1'b0;
      round_q     <= '0;
    end else if (start_i || closes_message) begin
      absorbing_q <= start_i;
      finishing_q <= ~start_i;
      round_q     <= '0;
    end else if (busy_o) begin
      finishing_q <= finishing_q & (round_q != 5'd3);
      round_q     <= round_q + 5'd1;
    end
  end

  // A word goes into v3 before its first round, and into v0 after its second.
  always_ff @(posedge clk_i) begin
    if (start_i) begin
      {v3_q, v2_q, v1_q, v0_q} <= Initial ^ {key_i, key_i};
    end else if (busy_o) begin
      {v3_q, v2_q, v1_q, v0_q} <=
          sip_round(v3_q ^ (opens_word ? word_i : '0), v2_q, v1_q, v0_q) ^
          {120'b0, {8{closes_message}}, 64'b0, closes_word ? word_i : 64'b0};
    end
  end

  assign index_o = round_q[4:1];
  assign busy_o  = absorbing_q | finishing_q;
  assign hash_o  = v0_q ^ v1_q ^ v2_q ^ v3_q;

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  StartsWhenIdle: assert property (@(posedge clk_i) disable iff (!rst_ni) start_i |-> !busy_o);
  WordHolds: assert property (@(posedge clk_i) disable iff (!rst_ni)
      closes_word |-> $stable(word_i));
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
