// One level of a path: a line on the chip, with the MAC that checks or tags it.
//
//   Idle -- load_i ---> Fetch -- it and its parent have arrived --> Check ---> Idle
//                         +----- it is plain, or never written ---> Finish --> Idle
//
//   Idle -- store_i --> Seal --- its tag is made, and it is sent -> Finish --> Idle
//
// All levels fetch and hash at once, so a line is checked under a counter that is itself still
// being checked. The walk acts on no line until every slot is idle and none has failed.

module rf_mmt_slot #(
  // A node has its tag in its last word. The lowest lines are full, and have theirs elsewhere.
  parameter bit TagApart = 1'b0
) (
  input  logic                 clk_i,
  input  logic                 rst_ni,

  // What the tag covers beside the line, which must hold while the slot is busy with it. A plain
  // line has no tag.
  input  logic [127:0]         key_i,
  input  logic [63:0]          place_i,
  input  rf_mmt_pkg::counter_t counter_i,
  input  logic                 counter_valid_i,
  input  logic                 plain_i,

  // Orders, for an idle slot. A store sends what a write in the same cycle leaves.
  input  logic                 load_i,
  input  logic                 store_i,
  input  logic                 clear_i,
  input  logic                 write_i,
  input  rf_mmt_pkg::line_t    wdata_i,

  output rf_mmt_pkg::line_t    line_o,
  output logic [63:0]          tag_o,
  output logic                 arrived_o,
  output logic                 idle_o,
  output logic                 fail_o,

  // Transfers of {the tag apart, the line}. Asking for one takes a cycle, as does its end.
  output logic [1:0]           mem_ask_o,
  output logic                 mem_write_o,
  input  logic [1:0]           mem_end_i,
  input  logic                 mem_error_i,
  input  rf_mmt_pkg::line_t    mem_line_i,
  input  logic [63:0]          mem_tag_i
);

  localparam logic [511:0] Contents = {{64{TagApart}}, {448{1'b1}}};

  typedef enum logic [2:0] {Idle, Fetch, Check, Seal, Finish} state_e;

  state_e      state_q, state_d;
  logic [1:0]  pending_q;
  logic        error_q, blank_q, blank;
  logic        ask, mac_start, mac_busy;
  logic [3:0]  mac_index;
  logic [63:0] mac_word, mac_hash;

  /////////
  // MAC //
  /////////

  // The message is three words and the line. SipHash pads it with its length, of 88 bytes.
  always_comb begin
    unique case (mac_index)
      4'd0:    mac_word = place_i;
      4'd1:    mac_word = counter_i.major;
      4'd2:    mac_word = {26'b0, counter_i.minor};
      4'd11:   mac_word = {8'd88, 56'b0};
      default: mac_word = line_o[{mac_index[2:0] - 3'd3, 6'b0} +: 64];
    endcase
  end

  rf_siphash u_mac (
    .clk_i,
    .rst_ni,
    .start_i(mac_start),
    .key_i,
    .index_o(mac_index),
    .word_i (mac_word),
    .last_i (mac_index == 4'd11),
    .busy_o (mac_busy),
    .hash_o (mac_hash)
  );

  /////////////
  // Control //
  /////////////

  always_comb begin
    state_d   = state_q;
    ask       = 1'b0;
    mac_start = 1'b0;
    blank     = 1'b0;
    fail_o    = 1'b0;

    unique case (state_q)
      Idle: begin
        ask       = load_i | (store_i & plain_i);
        mac_start = store_i & ~plain_i;
        if (load_i) state_d = Fetch;
        if (store_i) state_d = plain_i ? Finish : Seal;
      end
      Fetch: if (!pending_q[0] && counter_valid_i) begin
        // What was never written is zeros, whatever the memory has said.
        blank     = !plain_i && counter_i.minor == '0;
        mac_start = !plain_i && !blank;
        state_d   = mac_start ? Check : Finish;
      end
      Check: if (!mac_busy && pending_q == '0) begin
        fail_o  = error_q || mac_hash != tag_o;
        state_d = Idle;
      end
      Seal: if (!mac_busy) begin
        ask     = 1'b1;
        state_d = Finish;
      end
      Finish: if (pending_q == '0) begin
        fail_o  = error_q && !blank_q;
        state_d = Idle;
      end
      default: state_d = Idle;
    endcase
  end

  assign idle_o    = state_q == Idle;
  assign arrived_o = state_q != Fetch;
  assign mem_ask_o = {ask & TagApart & ~plain_i, ask};

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      state_q     <= Idle;
      pending_q   <= '0;
      error_q     <= 1'b0;
      blank_q     <= 1'b0;
      mem_write_o <= 1'b0;
    end else begin
      state_q   <= state_d;
      pending_q <= (pending_q & ~mem_end_i) | mem_ask_o;
      error_q   <= ~idle_o & (error_q | (|mem_end_i & mem_error_i));
      blank_q   <= ~idle_o & (blank_q | blank);
      if (idle_o) mem_write_o <= store_i;
    end
  end

  //////////
  // Line //
  //////////

  logic line_arrives, tag_arrives;

  assign line_arrives = mem_end_i[0] & ~mem_write_o;
  assign tag_arrives  = mem_end_i[TagApart] & ~mem_write_o;

  // Only a store's hash reaches tag_o, and so the bus. A check's would be a forger's answer.
  always_ff @(posedge clk_i) begin
    if (clear_i || blank) line_o <= '0;
    else if (write_i) line_o <= wdata_i & Contents;
    else if (line_arrives) line_o <= mem_line_i & Contents;

    if (tag_arrives) tag_o <= mem_tag_i;
    else if (state_q == Seal && !mac_busy) tag_o <= mac_hash;
  end

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  OrderedWhenIdle: assert property (@(posedge clk_i) disable iff (!rst_ni)
      load_i || store_i || clear_i || write_i |-> idle_o);
  EndsWhatWasAsked: assert property (@(posedge clk_i) disable iff (!rst_ni)
      (mem_end_i & ~pending_q) == '0);
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
