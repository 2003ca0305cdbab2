// Walks one path of one tree: checks it from the top down, and changes it from the bottom up.
//
//                                  +-- next level --+
//                                  v                |
//   Idle --> Fetch --> Verify --> Advance ----------+<-----------+
//                        |         | the top, or a               | no sibling is left
//                        v         v renewal with siblings       |
//        a read is done            Settle --------------------> Scan
//                                  |  ^                          | a written one
//                                  v  +-- Reseal <-- Reopen <----+
//                         the top is stored: done
//
// Advance spends a cycle on each level, and leaves its slot to tag and store the line, so the
// levels' MACs and writes overlap. Nothing is stored before the whole path has been verified: a
// forged counter would otherwise make the engine use a keystream twice.

module rf_mmt_walk (
  input  logic            clk_i,
  input  logic            rst_ni,

  // req_i and op_i hold until done_o, when the two outcomes are valid.
  input  logic            req_i,
  input  rf_mmt_pkg::op_e op_i,
  output logic            done_o,
  output logic            failed_o,
  output logic            exhausted_o,

  // The last stamp that a walk takes, at done_o, is the tree's new top.
  input  logic            stamp_left_i,
  output logic            stamp_take_o,

  // See rf_mmt_path.
  output logic            roots_o,
  output logic            plain_o,
  output logic [1:0]      level_o,
  output logic [5:0]      sibling_o,
  output logic            fresh_o,
  output logic [3:0]      load_o,
  output logic [3:0]      store_o,
  output logic [3:0]      clear_o,
  input  logic            leaf_arrived_i,
  input  logic            idle_i,
  input  logic            fail_i,
  output logic            consider_o,
  input  logic            renew_i,
  input  logic            displaces_i,
  output logic            advance_o,
  input  logic            written_i,
  output logic            change_o,
  output logic            next_o,

  // See rf_mmt_cipher.
  output logic            pad_clear_o,
  output logic            pad_start_o,
  input  logic            pad_busy_i
);

  typedef enum logic [2:0] {Idle, Fetch, Verify, Advance, Settle, Scan, Reopen, Reseal} state_e;

  state_e     state_q, state_d;
  logic [1:0] level_q, level_d;
  logic [5:0] sibling_q, sibling_d, sibling_next;
  logic [3:0] this_level;
  logic       reads, clears, on_data, quiet, store, exhaust;

  assign roots_o = op_i == rf_mmt_pkg::OpReadRoot || op_i == rf_mmt_pkg::OpWriteRoot;
  assign plain_o = op_i == rf_mmt_pkg::OpReadPlain || op_i == rf_mmt_pkg::OpWritePlain;
  assign clears  = op_i == rf_mmt_pkg::OpClear;
  assign reads   = op_i == rf_mmt_pkg::OpRead || op_i == rf_mmt_pkg::OpReadPlain ||
                   op_i == rf_mmt_pkg::OpReadRoot;

  assign this_level = 4'b1 << level_q;
  assign on_data    = level_q == 2'd3 && !roots_o;
  assign quiet      = idle_i && !pad_busy_i;

  // A leaf has 64 children and an inner node 32. The count ends where it began, at the path's own.
  assign sibling_next = (sibling_q + 6'd1) & {on_data, 5'b11111};

  always_comb begin
    state_d      = state_q;
    level_d      = level_q;
    sibling_d    = sibling_q;
    load_o       = '0;
    clear_o      = '0;
    store        = 1'b0;
    change_o     = 1'b0;
    advance_o    = 1'b0;
    pad_clear_o  = 1'b0;
    pad_start_o  = 1'b0;
    stamp_take_o = 1'b0;
    exhaust      = 1'b0;
    done_o       = 1'b0;

    unique case (state_q)
      // Every address is known now, so all lines are asked for at once. A data line that is about
      // to be replaced is not needed.
      Idle: if (req_i) begin
        load_o      = {reads | roots_o, {3{~plain_o}}};
        clear_o[3]  = ~load_o[3];
        pad_clear_o = reads & ~roots_o;
        state_d     = plain_o || roots_o || clears ? Verify : Fetch;
      end

      // The keystream is made while the counter that it comes from is checked.
      Fetch: if (leaf_arrived_i) begin
        pad_start_o = written_i || !reads;
        state_d     = Verify;
      end

      Verify: if (quiet) begin
        if (reads || failed_o) begin
          done_o = 1'b1;
        end else if (clears) begin
          clear_o[2] = 1'b1;
          level_d    = 2'd2;
          state_d    = Advance;
        end else begin
          change_o = 1'b1;
          store    = plain_o;
          state_d  = plain_o ? Settle : Advance;
        end
      end

      Advance: begin
        exhaust   = (level_q == 2'd0 || renew_i) && !stamp_left_i;
        store     = !exhaust;
        advance_o = !exhaust && level_q != 2'd0 && !displaces_i;
        if (!advance_o) state_d = Settle;
      end

      Settle: if (quiet) begin
        if (plain_o || failed_o || exhausted_o) begin
          done_o = 1'b1;
        end else if (level_q == 2'd0) begin
          stamp_take_o = 1'b1;
          done_o       = 1'b1;
        end else begin
          sibling_d = sibling_next;
          state_d   = Scan;
        end
      end

      // The parent keeps its old counters until each sibling has been checked under them.
      Scan: begin
        if (sibling_q == '0) begin
          advance_o = 1'b1;
          state_d   = Advance;
        end else if (written_i) begin
          load_o      = this_level;
          pad_clear_o = on_data;
          pad_start_o = on_data;
          state_d     = Reopen;
        end else begin
          sibling_d = sibling_next;
        end
      end

      Reopen: if (!pad_busy_i) begin
        pad_start_o = on_data;
        state_d     = Reseal;
      end

      Reseal: if (quiet) begin
        change_o = on_data && !failed_o;
        store    = !failed_o;
        state_d  = Settle;
      end

      default: state_d = Idle;
    endcase

    if (advance_o) begin
      stamp_take_o = renew_i;
      level_d      = level_q - 2'd1;
    end
    if (done_o) begin
      state_d   = Idle;
      level_d   = 2'd3;
      sibling_d = '0;
    end
  end

  assign level_o    = level_q;
  assign sibling_o  = sibling_q;
  assign store_o    = store ? this_level : '0;
  assign fresh_o    = state_q == Settle;
  assign consider_o = state_q == Advance || (state_q == Scan && sibling_q == '0);
  // A sibling's old keystream is the only one that a write does not make under the next counter.
  assign next_o     = !reads && state_q != Scan && !(state_q == Reopen && pad_busy_i);

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      state_q     <= Idle;
      level_q     <= 2'd3;
      sibling_q   <= '0;
      failed_o    <= 1'b0;
      exhausted_o <= 1'b0;
    end else begin
      state_q     <= state_d;
      level_q     <= level_d;
      sibling_q   <= sibling_d;
      failed_o    <= ~done_o & (failed_o | fail_i);
      exhausted_o <= ~done_o & (exhausted_o | exhaust);
    end
  end

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  RequestHolds: assert property (@(posedge clk_i) disable iff (!rst_ni)
      state_q != Idle |-> req_i && $stable(op_i));
  EndsQuiet: assert property (@(posedge clk_i) disable iff (!rst_ni) done_o |-> quiet);
  TakesOnlyWhatIsLeft: assert property (@(posedge clk_i) disable iff (!rst_ni)
      stamp_take_o |-> stamp_left_i);
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
