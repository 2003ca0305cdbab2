// An Sv39 page table walker with the check of the Guarded Page Table.
//
//          +--------------- no walk ---------------+
//          |           +---- misplaced table ----+ |
//          |           |                         v v
//        Idle ----> Request ----> Wait ------> Respond ----> Idle
//                      ^           |  leaf, or fault
//                      +- pointer -+
//
// ppn_q holds each table in turn, and then the leaf. The check reads it in Request, so a misplaced
// table is never fetched, and again in Respond. It adds no cycle.
//
// The walker never writes: where an A or D bit would have to change, it raises a page fault. So the
// table area needs no writer but machine mode, which is neither translated nor checked.
module rf_walker #(
  parameter bit Check = 1'b1  // Without it, this is a plain walker.
) (
  input  logic        clk_i,
  input  logic        rst_ni,

  // Registers. An access happens, and is answered, in the cycle of its handshake.
  input  logic        csr_valid_i,
  output logic        csr_ready_o,
  input  logic        csr_we_i,
  input  logic [1:0]  csr_priv_i,    // priv_e
  input  logic [11:0] csr_addr_i,
  input  logic [63:0] csr_wdata_i,
  output logic [63:0] csr_rdata_o,
  output logic        csr_illegal_o,

  // An address that has missed the TLB
  input  logic        req_valid_i,
  output logic        req_ready_o,
  input  logic [63:0] req_vaddr_i,
  input  logic [1:0]  req_access_i,  // access_e
  input  logic [1:0]  req_priv_i,    // priv_e, after mstatus.MPRV
  input  logic        req_sum_i,
  input  logic        req_mxr_i,

  // Its translation. With a fault, the other fields mean nothing.
  output logic        rsp_valid_o,
  input  logic        rsp_ready_i,
  output logic [1:0]  rsp_fault_o,   // fault_e
  output logic [55:0] rsp_paddr_o,
  output logic [1:0]  rsp_level_o,
  output logic [7:0]  rsp_flags_o,

  // Memory
  output logic        mem_req_o,
  input  logic        mem_gnt_i,
  output logic [55:0] mem_addr_o,
  input  logic        mem_rvalid_i,
  input  logic [63:0] mem_rdata_i,
  input  logic        mem_err_i
);

  typedef enum logic [1:0] {
    Idle,
    Request,
    Wait,
    Respond
  } state_e;

  state_e state_q, state_d;

  // The request
  logic [38:0] vaddr_q;
  logic [1:0]  access_q, priv_q;
  logic        sum_q, mxr_q;

  // The walk so far
  logic [rf_walker_pkg::PpnWidth-1:0] ppn_q, ppn_d;
  logic [1:0]                         level_q, level_d;
  logic [7:0]                         flags_q, flags_d;
  logic [1:0]                         fault_q, fault_d;

  /////////////////////////////
  // Registers and the check //
  /////////////////////////////

  logic                               sv39;
  logic [rf_walker_pkg::PpnWidth-1:0] root;
  rf_walker_pkg::control_t            control;
  rf_walker_pkg::area_t               area;
  logic                               violation;

  // Registers change only between walks, so one set of bounds judges all of a walk.
  assign csr_ready_o = state_q == Idle;
  assign req_ready_o = (state_q == Idle) & ~csr_valid_i;

  rf_walker_csr #(
    .Check(Check)
  ) u_csr (
    .clk_i,
    .rst_ni,
    .en_i     (csr_valid_i & csr_ready_o),
    .we_i     (csr_we_i),
    .priv_i   (csr_priv_i),
    .addr_i   (csr_addr_i),
    .wdata_i  (csr_wdata_i),
    .rdata_o  (csr_rdata_o),
    .illegal_o(csr_illegal_o),
    .sv39_o   (sv39),
    .root_o   (root),
    .control_o(control),
    .area_o   (area)
  );

  // Without Check the control bits are constant zeros, and synthesis removes this.
  rf_walker_check u_check (
    .control_i  (control),
    .area_i     (area),
    .priv_i     (priv_q),
    .ppn_i      (ppn_q),
    .level_i    (level_q),
    .leaf_i     (state_q == Respond),
    .writable_i (flags_q[2]),
    .violation_o(violation)
  );

  ////////////////////////
  // What an entry says //
  ////////////////////////

  rf_walker_pkg::pte_t pte;
  logic                pte_sound, pte_leaf, pointer_ok, leaf_ok;
  logic                mode_ok, access_ok, aligned;

  assign pte       = mem_rdata_i;
  assign pte_sound = pte.v & (pte.r | ~pte.w) & (pte.reserved == '0);
  assign pte_leaf  = pte.r | pte.x;

  always_comb begin
    unique case (access_q)
      rf_walker_pkg::AccessLoad:  access_ok = pte.r | (pte.x & mxr_q);
      rf_walker_pkg::AccessStore: access_ok = pte.w & pte.d;
      rf_walker_pkg::AccessFetch: access_ok = pte.x;
      default:                    access_ok = 1'b0;
    endcase
  end

  assign mode_ok = (priv_q == rf_walker_pkg::PrivUser) ?
                   pte.u : ~pte.u | (sum_q & (access_q != rf_walker_pkg::AccessFetch));
  assign aligned = (pte.ppn & rf_walker_pkg::span_mask(level_q)) == '0;
  assign leaf_ok = pte_sound & pte_leaf & mode_ok & access_ok & aligned & pte.a;

  // In a pointer, D, A and U are reserved.
  assign pointer_ok = pte_sound & ~pte_leaf & ~(pte.d | pte.a | pte.u) &
                      (level_q != rf_walker_pkg::LevelLeaf);

  logic unused_pte;
  assign unused_pte = ^{pte.rsw, pte.g};

  //////////////
  // The walk //
  //////////////

  logic accept, from_machine, canonical;

  assign accept       = req_valid_i & req_ready_o;
  assign from_machine = req_priv_i == rf_walker_pkg::PrivMachine;
  assign canonical    = req_vaddr_i[63:39] == {25{req_vaddr_i[38]}};

  always_comb begin
    state_d = state_q;
    ppn_d   = ppn_q;
    level_d = level_q;
    flags_d = flags_q;
    fault_d = fault_q;

    unique case (state_q)
      Idle: begin
        if (accept) begin
          flags_d = '0;
          fault_d = rf_walker_pkg::FaultNone;
          if (from_machine || !sv39) begin
            state_d = Respond;
            ppn_d   = req_vaddr_i[55:12];
            level_d = rf_walker_pkg::LevelLeaf;
            // The host cannot select Bare under the guard, but may have done so before it.
            if (control.guard && !from_machine) begin
              fault_d = rf_walker_pkg::FaultGuard;
            end else if (req_vaddr_i[63:56] != '0) begin
              fault_d = rf_walker_pkg::FaultAccess;
            end
          end else if (!canonical) begin
            state_d = Respond;
            fault_d = rf_walker_pkg::FaultPage;
          end else begin
            state_d = Request;
            ppn_d   = root;
            level_d = rf_walker_pkg::LevelRoot;
          end
        end
      end

      Request: begin
        if (violation) begin
          state_d = Respond;
          fault_d = rf_walker_pkg::FaultGuard;
        end else if (mem_gnt_i) begin
          state_d = Wait;
        end
      end

      Wait: begin
        if (mem_rvalid_i) begin
          state_d = Respond;
          ppn_d   = pte.ppn;
          flags_d = mem_rdata_i[7:0];
          if (mem_err_i) begin
            fault_d = rf_walker_pkg::FaultAccess;
          end else if (pointer_ok) begin
            state_d = Request;
            level_d = level_q - 2'd1;
          end else if (!leaf_ok) begin
            fault_d = rf_walker_pkg::FaultPage;
          end
        end
      end

      Respond: begin
        if (rsp_ready_i) state_d = Idle;
      end

      default: ;
    endcase
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      state_q <= Idle;
    end else begin
      state_q <= state_d;
    end
  end

  always_ff @(posedge clk_i) begin
    ppn_q   <= ppn_d;
    level_q <= level_d;
    flags_q <= flags_d;
    fault_q <= fault_d;
    if (accept) begin
      vaddr_q  <= req_vaddr_i[38:0];
      access_q <= req_access_i;
      priv_q   <= req_priv_i;
      sum_q    <= req_sum_i;
      mxr_q    <= req_mxr_i;
    end
  end

  /////////////
  // Outputs //
  /////////////

  logic [8:0]                         index;
  logic [rf_walker_pkg::PpnWidth-1:0] page_in_leaf;

  always_comb begin
    unique case (level_q)
      rf_walker_pkg::LevelRoot:   index = vaddr_q[38:30];
      rf_walker_pkg::LevelMiddle: index = vaddr_q[29:21];
      default:                    index = vaddr_q[20:12];
    endcase
  end

  assign mem_req_o  = (state_q == Request) & ~violation;
  assign mem_addr_o = {ppn_q, index, 3'b0};

  assign page_in_leaf = {17'b0, vaddr_q[38:12]} & rf_walker_pkg::span_mask(level_q);

  assign rsp_valid_o = state_q == Respond;
  assign rsp_fault_o = (fault_q == rf_walker_pkg::FaultNone) & violation ?
                       rf_walker_pkg::FaultGuard : fault_q;
  assign rsp_paddr_o = {ppn_q | page_in_leaf, vaddr_q[11:0]};
  assign rsp_level_o = level_q;
  assign rsp_flags_o = flags_q;

  ////////////////
  // Assertions //
  ////////////////

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  MemoryAnswersOnlyRequests: assert property (@(posedge clk_i) disable iff (!rst_ni)
    mem_rvalid_i |-> state_q == Wait);

  RequestHoldsUntilGranted: assert property (@(posedge clk_i) disable iff (!rst_ni)
    $past(mem_req_o && !mem_gnt_i) |-> mem_req_o && $stable(mem_addr_o));

  ResponseHoldsUntilTaken: assert property (@(posedge clk_i) disable iff (!rst_ni)
    $past(rsp_valid_o && !rsp_ready_i) |->
      rsp_valid_o && $stable({rsp_fault_o, rsp_paddr_o, rsp_level_o, rsp_flags_o}));
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
