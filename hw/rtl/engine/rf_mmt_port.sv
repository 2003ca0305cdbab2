// The TileLink master towards memory. Each of five sources has at most one transfer under way, and
// room for its response, so they all overlap and may end in any order.
//
// The bus is the attacker's. A response that nothing waits for is dropped.

module rf_mmt_port (
  input  logic              clk_i,
  input  logic              rst_ni,

  // The path describes the transfer of a_source_o. Source 4 moves only one word of its line.
  input  logic [4:0]        ask_i,
  input  logic              write_i,
  input  rf_mmt_pkg::addr_t addr_i,
  input  logic [2:0]        tag_word_i,
  output logic [4:0]        end_o,
  output logic              error_o,

  output logic              a_valid_o,
  input  logic              a_ready_i,
  output logic [2:0]        a_opcode_o,
  output logic [2:0]        a_size_o,
  output logic [2:0]        a_source_o,
  output logic [38:0]       a_address_o,
  output logic [63:0]       a_mask_o,

  input  logic              d_valid_i,
  input  logic [2:0]        d_source_i,
  input  logic              d_denied_i,
  input  logic              d_corrupt_i
);

  // A transfer waits, is offered, and is then in flight.
  logic [4:0] waiting_q, waiting, in_flight_q, in_flight;
  logic [2:0] first;
  logic       can_offer, is_tag;

  assign waiting   = waiting_q | ask_i;
  assign can_offer = !a_valid_o || a_ready_i;

  // Higher levels go first, since each line's check waits for its parent.
  always_comb begin
    first = '0;
    for (int i = 4; i >= 0; i--) begin
      if (waiting[i]) first = 3'(i);
    end
  end

  // TileLink lets a response come in the very cycle in which its request is taken.
  assign in_flight = in_flight_q | (a_valid_o && a_ready_i ? 5'b1 << a_source_o : '0);
  assign end_o     = in_flight & (d_valid_i ? 5'b1 << d_source_i : '0);
  assign error_o   = d_denied_i || d_corrupt_i;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      waiting_q   <= '0;
      in_flight_q <= '0;
      a_valid_o   <= 1'b0;
      a_source_o  <= '0;
    end else begin
      waiting_q   <= can_offer ? waiting & ~(5'b1 << first) : waiting;
      in_flight_q <= in_flight & ~end_o;
      if (can_offer) begin
        a_valid_o  <= waiting != '0;
        a_source_o <= first;
      end
    end
  end

  assign is_tag      = a_source_o[2];
  assign a_opcode_o  = write_i ? rf_mmt_pkg::TlPutFullData : rf_mmt_pkg::TlGet;
  assign a_size_o    = is_tag ? rf_mmt_pkg::TlSizeTag : rf_mmt_pkg::TlSizeLine;
  assign a_address_o = {addr_i, is_tag ? tag_word_i : 3'b0, 3'b0};
  assign a_mask_o    = is_tag ? 64'hff << {tag_word_i, 3'b0} : '1;

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  OneTransferEach: assert property (@(posedge clk_i) disable iff (!rst_ni)
      (ask_i & (waiting_q | in_flight)) == '0);
  OfferHolds: assert property (@(posedge clk_i) disable iff (!rst_ni)
      a_valid_o && !a_ready_i |=> a_valid_o && $stable(a_address_o) && $stable(a_opcode_o));
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
