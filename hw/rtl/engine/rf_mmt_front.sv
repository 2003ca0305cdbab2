// The handshakes towards the cores: takes one command or access, and holds its response until that
// is taken in turn. A command goes first.

module rf_mmt_front #(
  parameter int SourceBits = 4
) (
  input  logic                  clk_i,
  input  logic                  rst_ni,

  input  logic                  cmd_valid_i,
  output logic                  cmd_ready_o,
  output logic                  rsp_valid_o,
  input  logic                  rsp_ready_i,

  input  logic                  a_valid_i,
  output logic                  a_ready_o,
  input  logic [2:0]            a_opcode_i,
  input  logic [2:0]            a_size_i,
  input  logic [SourceBits-1:0] a_source_i,

  output logic                  d_valid_o,
  input  logic                  d_ready_i,
  output logic [2:0]            d_opcode_o,
  output logic [2:0]            d_size_o,
  output logic [SourceBits-1:0] d_source_o,
  output logic                  d_denied_o,
  output rf_mmt_pkg::line_t     d_data_o,
  output logic                  d_corrupt_o,

  output rf_mmt_pkg::status_e   status_o,

  // done_i may come in the cycle of req_o. data_i holds from then until the next request.
  output logic                  req_o,
  input  logic                  done_i,
  input  rf_mmt_pkg::status_e   status_i,
  input  rf_mmt_pkg::line_t     data_i
);

  logic busy_q, answered_q, is_command_q, has_data_q, is_hint_q, taken;

  assign cmd_ready_o = !busy_q;
  assign a_ready_o   = !busy_q && !cmd_valid_i;
  assign req_o       = !busy_q && (cmd_valid_i || a_valid_i);

  assign rsp_valid_o = answered_q && is_command_q;
  assign d_valid_o   = answered_q && !is_command_q;
  assign taken       = (rsp_valid_o && rsp_ready_i) || (d_valid_o && d_ready_i);

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      busy_q     <= 1'b0;
      answered_q <= 1'b0;
    end else begin
      busy_q     <= req_o | (busy_q & ~taken);
      answered_q <= done_i | (answered_q & ~taken);
    end
  end

  always_ff @(posedge clk_i) begin
    if (req_o) begin
      is_command_q <= cmd_valid_i;
      has_data_q   <= a_opcode_i == rf_mmt_pkg::TlGet ||
                      a_opcode_i == rf_mmt_pkg::TlArithmeticData ||
                      a_opcode_i == rf_mmt_pkg::TlLogicalData;
      is_hint_q    <= a_opcode_i == rf_mmt_pkg::TlIntent;
      d_size_o     <= a_size_i;
      d_source_o   <= a_source_i;
    end
    if (done_i) status_o <= status_i;
  end

  // An atomic or a hint is always denied, but in the message that its master waits for. TileLink
  // wants denied data marked as corrupt, and allows that mark on no message without data.
  assign d_opcode_o  = has_data_q ? rf_mmt_pkg::TlAccessAckData :
                       is_hint_q  ? rf_mmt_pkg::TlHintAck : rf_mmt_pkg::TlAccessAck;
  assign d_denied_o  = status_o != rf_mmt_pkg::StatusOk;
  assign d_corrupt_o = d_denied_o && has_data_q;

  // At any other time data_i is a keystream, an earlier plaintext, or one that failed its check.
  assign d_data_o = d_valid_o && has_data_q && !d_denied_o ? data_i : '0;

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  AnswersOnce: assert property (@(posedge clk_i) disable iff (!rst_ni)
      done_i |-> req_o || (busy_q && !answered_q));
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
