// A shared write-back cache whose ways can be locked for a core. It serves one request at a time.
//
// The ways form partitions: one for each core that holds a lock, and one that the others share. A
// core hits, fills and evicts only in its own. So a line may have a copy in each, and two rules
// keep the copies equal without letting one partition's timing depend on another's contents:
//
// - A write changes the data of every copy, but marks only the writer's as dirty or used.
// - A fill always reads memory, but takes its data from a copy if there is one.
//
//   Reset            Clear, Idle
//   Hit              Lookup
//   Miss             Lookup, Select, Transfer, and then Replay, Lookup; or after an error, Respond
//   Lock or unlock   Command, then Select, Transfer, Sweep for each line, and Respond
//
// A lock or an unlock sweeps the ways that change hands, so they are empty for their next owner.
module rf_cache #(
  parameter bit          Locking    = 1'b1,  // Without it, this is a plain cache.
  parameter int unsigned Cores      = 4,     // At least 2
  parameter int unsigned Ways       = 4,     // At least 2
  parameter int unsigned Sets       = 64,    // A power of two, at least 2
  parameter int unsigned AddrWidth  = 40,
  // An unlock spends this long on every line, so that its time does not tell how many were dirty.
  // It must cover the slowest write-back, and two cycles more.
  parameter int unsigned SlotCycles = 64
) (
  input  logic                     clk_i,
  input  logic                     rst_ni,

  input  logic                     req_valid_i,
  output logic                     req_ready_o,
  input  logic [$clog2(Cores)-1:0] req_core_i,
  input  logic [1:0]               req_op_i,       // op_e
  input  logic [AddrWidth-1:0]     req_addr_i,     // Reads and writes
  input  logic [63:0]              req_wdata_i,    // Writes
  input  logic [7:0]               req_be_i,
  input  logic                     req_machine_i,  // Locks and unlocks: the core's mode
  input  logic [$clog2(Ways):0]    req_ways_i,     // Locks: how many

  output logic                     rsp_valid_o,
  input  logic                     rsp_ready_i,
  output logic [2:0]               rsp_status_o,   // status_e
  output logic [63:0]              rsp_rdata_o,    // Zero except for a read that succeeds

  output logic                     mem_req_o,
  input  logic                     mem_gnt_i,
  output logic                     mem_we_o,
  output logic [AddrWidth-1:0]     mem_addr_o,
  output logic [63:0]              mem_wdata_o,
  input  logic                     mem_rvalid_i,
  input  logic [63:0]              mem_rdata_i,
  input  logic                     mem_err_i,

  output logic                     lost_write_o    // Memory has refused a write-back since reset.
);

  localparam int unsigned ByteBits   = rf_cache_pkg::ByteBits;
  localparam int unsigned WordBits   = rf_cache_pkg::WordBits;
  localparam int unsigned OffsetBits = rf_cache_pkg::OffsetBits;
  localparam int unsigned SetBits    = $clog2(Sets);
  localparam int unsigned TagBits    = AddrWidth - SetBits - OffsetBits;

  typedef enum logic [3:0] {
    Clear,     // Empties one set a cycle.
    Idle,
    Lookup,    // Answers a hit. While it waits to be heard, it repeats its writes.
    Command,   // Accepts or refuses a lock or an unlock.
    Select,    // Reads the tag and first word of the line to evict.
    Transfer,  // Writes that line back if it is dirty, and for a miss fills its place.
    Replay,    // Reads the new line, for Lookup.
    Sweep,     // Empties the evicted line, and moves on.
    Respond
  } state_e;

  state_e state_q, state_d;

  /////////////////
  // The request //
  /////////////////

  logic [TagBits-1:0]  req_tag, tag_q;
  logic [SetBits-1:0]  req_set, set_q, set_d;  // Clear and Sweep count in set_q.
  logic [WordBits-1:0] req_word, word_q;
  logic [ByteBits-1:0] unused_req_byte;
  logic [1:0]          op_q;
  logic [63:0]         wdata_q;
  logic [7:0]          be_q;
  logic                accept, sweeping;

  assign {req_tag, req_set, req_word, unused_req_byte} = req_addr_i;

  assign req_ready_o = state_q == Idle;
  assign accept      = req_valid_i & req_ready_o;
  assign sweeping    = Locking & (op_q == rf_cache_pkg::OpLock || op_q == rf_cache_pkg::OpUnlock);

  always_ff @(posedge clk_i) begin
    if (accept) begin
      tag_q   <= req_tag;
      word_q  <= req_word;
      op_q    <= req_op_i;
      wdata_q <= req_wdata_i;
      be_q    <= req_be_i;
    end
  end

  ///////////
  // Locks //
  ///////////

  logic [Ways-1:0] partition, moving;
  logic [2:0]      command_status;
  logic            commit, slot_over;

  if (Locking) begin : gen_locking
    localparam int unsigned SlotBits = $clog2(SlotCycles);

    logic [$clog2(Cores)-1:0] core_q;
    logic [$clog2(Ways):0]    count_q;
    logic                     machine_q;
    logic [SlotBits-1:0]      slot_left_q;

    always_ff @(posedge clk_i) begin
      if (accept) begin
        core_q    <= req_core_i;
        count_q   <= req_ways_i;
        machine_q <= req_machine_i;
      end
      // Select is the slot's first cycle, and the count is zero in its last.
      if (state_q == Select) begin
        slot_left_q <= SlotBits'(SlotCycles - 2);
      end else if (slot_left_q != '0) begin
        slot_left_q <= slot_left_q - 1'b1;
      end
    end

    // A lock sweeps only shared lines, which were never hidden.
    assign slot_over = (op_q == rf_cache_pkg::OpLock) | (slot_left_q == '0);

    rf_cache_locks #(
      .Cores(Cores),
      .Ways (Ways)
    ) u_locks (
      .clk_i,
      .rst_ni,
      .core_i     (core_q),
      .partition_o(partition),
      .lock_i     (op_q == rf_cache_pkg::OpLock),
      .machine_i  (machine_q),
      .count_i    (count_q),
      .status_o   (command_status),
      .moving_o   (moving),
      .commit_i   (commit)
    );
  end else begin : gen_no_locking
    assign partition      = '1;
    assign moving         = '0;
    assign command_status = rf_cache_pkg::StatusDenied;
    assign slot_over      = 1'b1;

    logic unused_locking;
    assign unused_locking = ^{req_core_i, req_ways_i, req_machine_i, commit};
  end

  ////////////////////////
  // Arrays and the bus //
  ////////////////////////

  logic [Ways-1:0]     way_q, way_d;  // The way to evict and fill, one-hot
  logic [Ways-1:0]     valid, dirty, copies, hits, victim;
  logic [Ways-1:0]     tag_we, data_we, used;
  logic [SetBits-1:0]  read_set;
  logic [WordBits-1:0] read_word, bus_word, next_word, fill_word;
  logic [TagBits-1:0]  evicted_tag;
  logic [63:0]         data, fill_data;
  logic                transferring, transferred, fill, fill_failed, write_failed, set_valid;

  assign hits         = copies & partition;
  assign transferring = state_q == Transfer;
  assign fill_data    = (Locking && |copies) ? data : mem_rdata_i;

  assign read_set = (state_q == Idle) ? req_set : set_q;

  always_comb begin
    unique case (state_q)
      Idle:           read_word = req_word;
      Lookup, Replay: read_word = word_q;
      default:        read_word = next_word;
    endcase
  end

  rf_cache_ways #(
    .Ways   (Ways),
    .SetBits(SetBits),
    .TagBits(TagBits)
  ) u_ways (
    .clk_i,
    .rset_i    (read_set),
    .rword_i   (read_word),
    .tag_i     (tag_q),
    .valid_o   (valid),
    .dirty_o   (dirty),
    .copies_o  (copies),
    .tag_sel_i (way_q),
    .tag_o     (evicted_tag),
    .data_sel_i(mem_we_o ? way_q : copies),
    .data_o    (data),
    .wset_i    (set_q),
    .tag_we_i  (tag_we),
    .valid_i   (set_valid),
    .dirty_i   (state_q == Lookup),
    .data_we_i (data_we),
    .wword_i   (transferring ? fill_word : word_q),
    .be_i      (transferring ? 8'hff : be_q),
    .data_i    (transferring ? fill_data : wdata_q)
  );

  rf_cache_lru #(
    .Ways   (Ways),
    .SetBits(SetBits)
  ) u_lru (
    .clk_i,
    .rset_i     (read_set),
    .partition_i(partition),
    .valid_i    (valid),
    .victim_o   (victim),
    .wset_i     (set_q),
    .used_i     (used)
  );

  rf_cache_burst u_burst (
    .clk_i,
    .rst_ni,
    .active_i      (transferring),
    .write_i       (transferring & |(way_q & dirty)),
    .read_i        (~sweeping),
    .done_o        (transferred),
    .req_word_o    (bus_word),
    .next_word_o   (next_word),
    .fill_o        (fill),
    .fill_word_o   (fill_word),
    .read_failed_o (fill_failed),
    .write_failed_o(write_failed),
    .mem_req_o,
    .mem_gnt_i,
    .mem_we_o,
    .mem_rvalid_i,
    .mem_err_i
  );

  assign mem_addr_o  = {mem_we_o ? evicted_tag : tag_q, set_q, bus_word, {ByteBits{1'b0}}};
  assign mem_wdata_o = data;

  /////////////
  // Control //
  /////////////

  logic [2:0]      status_q, status_d;
  logic [Ways-1:0] unswept;
  logic            lost_write_q;

  // A sweep goes up through the ways. Command finds way_q empty, and so takes the lowest.
  assign unswept = moving & ((way_q == '0) ? '1 : -(way_q << 1));

  always_comb begin
    state_d   = state_q;
    set_d     = set_q;
    way_d     = way_q;
    status_d  = status_q;
    tag_we    = '0;
    set_valid = 1'b0;
    data_we   = '0;
    used      = '0;
    commit    = 1'b0;

    unique case (state_q)
      Clear: begin
        tag_we = '1;
        set_d  = set_q + 1'b1;
        if (&set_q) state_d = Idle;
      end

      Idle: begin
        if (accept) begin
          way_d    = '0;
          status_d = rf_cache_pkg::StatusOk;
          if (req_op_i == rf_cache_pkg::OpRead || req_op_i == rf_cache_pkg::OpWrite) begin
            state_d = Lookup;
            set_d   = req_set;
          end else begin
            state_d = Command;
            set_d   = '0;
          end
        end
      end

      Lookup: begin
        used = hits;
        if (hits == '0) begin
          state_d = Select;
          way_d   = victim;
        end else begin
          if (op_q == rf_cache_pkg::OpWrite) begin
            tag_we    = hits;
            set_valid = 1'b1;
            data_we   = copies;
          end
          if (rsp_ready_i) state_d = Idle;
        end
      end

      Command: begin
        state_d  = (command_status == rf_cache_pkg::StatusOk) ? Select : Respond;
        way_d    = unswept & -unswept;
        status_d = command_status;
      end

      Select: state_d = Transfer;

      Transfer: begin
        if (fill) data_we = way_q;
        if (transferred && sweeping) begin
          state_d = Sweep;
        end else if (transferred) begin
          state_d   = fill_failed ? Respond : Replay;
          tag_we    = way_q;
          set_valid = ~fill_failed;
          if (fill_failed) status_d = rf_cache_pkg::StatusBusError;
        end
      end

      Replay: state_d = Lookup;

      Sweep: begin
        if (slot_over) begin
          tag_we = way_q;
          set_d  = set_q + 1'b1;
          if (&set_q) way_d = unswept & -unswept;
          commit  = way_d == '0;
          state_d = commit ? Respond : Select;
        end
      end

      Respond: begin
        if (rsp_ready_i) state_d = Idle;
      end

      default: state_d = Clear;
    endcase
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      state_q      <= Clear;
      set_q        <= '0;
      way_q        <= '0;
      status_q     <= rf_cache_pkg::StatusOk;
      lost_write_q <= 1'b0;
    end else begin
      state_q      <= state_d;
      set_q        <= set_d;
      way_q        <= way_d;
      status_q     <= status_d;
      lost_write_q <= lost_write_q | write_failed;
    end
  end

  logic hit;

  assign hit          = (state_q == Lookup) & |hits;
  assign rsp_valid_o  = hit | (state_q == Respond);
  assign rsp_status_o = status_q;
  assign rsp_rdata_o  = (hit && op_q == rf_cache_pkg::OpRead) ? data : '0;
  assign lost_write_o = lost_write_q;

  ////////////////
  // Assertions //
  ////////////////

`ifndef SYNTHESIS
  if (Cores < 2 || Ways < 2 || Sets < 2 || Sets != 2**SetBits || SlotCycles < 3) begin : gen_refuse
    $error("rf_cache needs two cores, two ways, a power of two of sets, and three cycles a slot");
  end

  // verilator lint_off SYNCASYNCNET
  EvictsOneWay: assert property (@(posedge clk_i) disable iff (!rst_ni)
    transferring |-> $onehot(way_q));

  RequestHoldsUntilGranted: assert property (@(posedge clk_i) disable iff (!rst_ni)
    $past(mem_req_o && !mem_gnt_i) |-> mem_req_o && $stable({mem_we_o, mem_addr_o}));

  ResponseHoldsUntilTaken: assert property (@(posedge clk_i) disable iff (!rst_ni)
    $past(rsp_valid_o && !rsp_ready_i) |->
      rsp_valid_o && $stable({rsp_status_o, rsp_rdata_o}));
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
