// Serves one request at a time: mounts its subtree if need be, and then has it walked.
//
//   Idle --> Find --> Decide -- hit ------------------------------> Serve --> Access
//    |                  |                                             ^         ^
//    |                 miss --> Sweep --> Evict -- unchanged -----> Mount       |
//    |                                      +----> Unmount -----------^         |
//    +--- not protected --------------------------------------------------------+
//
// Unmount and Mount are walks of the root tree, and Access is one of the subtree. Any walk that
// fails ends the request.

module rf_mmt_control (
  input  logic                clk_i,
  input  logic                rst_ni,

  // A request comes only while none is being served, with the verdict of rf_mmt_decode.
  input  logic                req_i,
  input  rf_mmt_pkg::status_e req_status_i,
  input  rf_mmt_pkg::op_e     req_op_i,
  input  rf_mmt_pkg::addr_t   req_addr_i,
  input  rf_mmt_pkg::addr_t   req_base_i,
  output logic                done_o,
  output rf_mmt_pkg::status_e status_o,

  // See rf_mmt_anchor.
  output logic                init_o,
  input  logic                initialised_i,
  input  rf_mmt_pkg::addr_t   meta_zone_i,
  input  rf_mmt_pkg::stamp_t  stamp_i,
  output logic                restamp_roots_o,
  input  rf_mmt_pkg::stamp_t  root_of_roots_i,
  output logic                tampered_o,
  output logic                exhausted_o,
  input  rf_mmt_pkg::status_e lock_i,

  // See rf_mmt_walk and rf_mmt_path.
  output logic                walk_req_o,
  output rf_mmt_pkg::op_e     walk_op_o,
  output rf_mmt_pkg::addr_t   walk_addr_o,
  output rf_mmt_pkg::addr_t   walk_base_o,
  output rf_mmt_pkg::stamp_t  walk_top_o,
  output rf_mmt_pkg::root_t   walk_root_o,
  input  rf_mmt_pkg::root_t   walk_root_i,
  input  logic                walk_done_i,
  input  logic                walk_failed_i,
  input  logic                walk_exhausted_i
);

  typedef enum logic [3:0] {
    Idle, Find, Decide, Sweep, Evict, Unmount, Mount, Serve, Access
  } state_e;

  state_e            state_q, state_d;
  rf_mmt_pkg::op_e   op_q;
  rf_mmt_pkg::addr_t addr_q, base_q;

  /////////////////
  // Mount table //
  /////////////////

  logic                 hit, victim, changed, fill, update;
  rf_mmt_pkg::subtree_t mounted;
  rf_mmt_pkg::root_t    root, new_root;

  rf_mmt_mounts u_mounts (
    .clk_i,
    .rst_ni,
    .subtree_i(addr_q[32:16]),
    .find_i   (state_q == Find),
    .hit_o    (hit),
    .sweep_i  (state_q == Sweep),
    .victim_o (victim),
    .fill_i   (fill),
    .update_i (update),
    .root_i   (new_root),
    .subtree_o(mounted),
    .root_o   (root),
    .changed_o(changed)
  );

  always_comb begin
    if (state_q == Mount) new_root = walk_root_i;
    else if (op_q == rf_mmt_pkg::OpAllocate) new_root = {1'b1, base_q, 64'b0};
    else if (op_q == rf_mmt_pkg::OpRevoke) new_root = '0;
    else new_root = {1'b1, root.base, stamp_i};
  end

  ///////////
  // Walks //
  ///////////

  logic plain, walked;

  assign walk_req_o  = state_q == Unmount || state_q == Mount || state_q == Access;
  assign walk_addr_o = {state_q == Unmount ? mounted : addr_q[32:16], addr_q[15:0]};
  assign walk_base_o = state_q == Access ? root.base : meta_zone_i;
  assign walk_top_o  = state_q == Access ? root.stamp : root_of_roots_i;
  assign walk_root_o = root;

  always_comb begin
    if (state_q == Unmount) walk_op_o = rf_mmt_pkg::OpWriteRoot;
    else if (state_q == Mount) walk_op_o = rf_mmt_pkg::OpReadRoot;
    else walk_op_o = op_q;
  end

  // A plain access fails only if the memory refuses it, which is no reason to lock.
  assign plain       = op_q == rf_mmt_pkg::OpReadPlain || op_q == rf_mmt_pkg::OpWritePlain;
  assign walked      = walk_done_i && !walk_failed_i && !walk_exhausted_i;
  assign tampered_o  = walk_done_i && walk_failed_i && !plain;
  assign exhausted_o = walk_done_i && walk_exhausted_i;

  assign restamp_roots_o = state_q == Unmount && walked;
  assign fill            = state_q == Mount && walked;

  //////////////
  // Requests //
  //////////////

  always_comb begin
    state_d  = state_q;
    done_o   = 1'b0;
    status_o = rf_mmt_pkg::StatusOk;
    init_o   = 1'b0;
    update   = 1'b0;

    unique case (state_q)
      Idle: if (req_i) begin
        if (lock_i != rf_mmt_pkg::StatusOk) begin
          status_o = lock_i;
        end else if (req_status_i != rf_mmt_pkg::StatusOk) begin
          status_o = req_status_i;
        end else if (req_op_i == rf_mmt_pkg::OpReadPlain ||
                     req_op_i == rf_mmt_pkg::OpWritePlain) begin
          state_d = Access;
        end else if (req_op_i == rf_mmt_pkg::OpInit) begin
          if (initialised_i) status_o = rf_mmt_pkg::StatusInitialised;
          init_o = !initialised_i;
          done_o = 1'b1;
        end else begin
          if (!initialised_i) status_o = rf_mmt_pkg::StatusUninitialised;
          state_d = Find;
        end
      end

      Find:    state_d = Decide;
      Decide:  state_d = hit ? Serve : Sweep;
      Sweep:   if (victim) state_d = Evict;
      Evict:   state_d = changed ? Unmount : Mount;
      Unmount: if (walked) state_d = Mount;
      Mount:   if (walked) state_d = Serve;

      Serve: begin
        if (op_q == rf_mmt_pkg::OpAllocate && root.allocated) begin
          status_o = rf_mmt_pkg::StatusAllocated;
        end else if (op_q != rf_mmt_pkg::OpAllocate && !root.allocated) begin
          status_o = rf_mmt_pkg::StatusUnallocated;
        end else if (op_q == rf_mmt_pkg::OpAllocate || op_q == rf_mmt_pkg::OpRevoke) begin
          update = 1'b1;
          done_o = 1'b1;
        end else begin
          state_d = Access;
        end
      end

      Access: if (walked) begin
        update = op_q == rf_mmt_pkg::OpWrite || op_q == rf_mmt_pkg::OpClear;
        done_o = 1'b1;
      end

      default: state_d = Idle;
    endcase

    if (tampered_o) status_o = rf_mmt_pkg::StatusTampered;
    else if (exhausted_o) status_o = rf_mmt_pkg::StatusExhausted;
    else if (walk_done_i && !walked) status_o = rf_mmt_pkg::StatusOutOfRange;

    if (status_o != rf_mmt_pkg::StatusOk) done_o = 1'b1;
    if (done_o) state_d = Idle;
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) state_q <= Idle;
    else state_q <= state_d;
  end

  always_ff @(posedge clk_i) begin
    if (req_i) begin
      op_q   <= req_op_i;
      addr_q <= req_addr_i;
      base_q <= req_base_i;
    end
  end

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  OneAtATime: assert property (@(posedge clk_i) disable iff (!rst_ni) req_i |-> state_q == Idle);
  LockedIsStill: assert property (@(posedge clk_i) disable iff (!rst_ni)
      lock_i != rf_mmt_pkg::StatusOk |-> state_q == Idle);
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
