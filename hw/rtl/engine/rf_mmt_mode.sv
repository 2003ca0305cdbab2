// One hart's mode and hole registers, which decide whether each of its accesses is protected.
//
//                 in the hole   elsewhere
//   host          protected     plain
//   enclave       plain         protected
//
// The hart asks as it translates, and puts the answer in bit 63 of the physical address, which no
// page table can set. Caches then keep the protected and the plain view of a line apart, and a
// write-back is still right after the registers have changed.

module rf_mmt_mode (
  input  logic         clk_i,
  input  logic         rst_ni,

  // The hart lets only machine mode reach these.
  input  logic         csr_we_i,
  input  logic [1:0]   csr_select_i,
  input  logic [63:0]  csr_wdata_i,
  output logic [63:0]  csr_rdata_o,

  input  logic         machine_i,
  input  logic [63:12] virtual_page_i,
  output logic         protect_o
);

  localparam logic [1:0] CsrMode      = 2'd0;
  localparam logic [1:0] CsrHoleStart = 2'd1;
  localparam logic [1:0] CsrHoleSize  = 2'd2;

  logic         enclave_q, in_hole;
  logic [63:12] hole_start_q, hole_size_q, offset;
  logic         unused_wdata;

  assign unused_wdata = ^csr_wdata_i[11:1];

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      enclave_q    <= 1'b0;
      hole_start_q <= '0;
      hole_size_q  <= '0;
    end else if (csr_we_i) begin
      if (csr_select_i == CsrMode) enclave_q <= csr_wdata_i[0];
      if (csr_select_i == CsrHoleStart) hole_start_q <= csr_wdata_i[63:12];
      if (csr_select_i == CsrHoleSize) hole_size_q <= csr_wdata_i[63:12];
    end
  end

  always_comb begin
    unique case (csr_select_i)
      CsrMode:      csr_rdata_o = {63'b0, enclave_q};
      CsrHoleStart: csr_rdata_o = {hole_start_q, 12'b0};
      CsrHoleSize:  csr_rdata_o = {hole_size_q, 12'b0};
      default:      csr_rdata_o = '0;
    endcase
  end

  assign offset  = virtual_page_i - hole_start_q;
  assign in_hole = offset < hole_size_q;

  // A trap leaves the registers as they were, so the monitor cannot depend on them. It is
  // protected, unless the top bit of its address asks for plain memory.
  assign protect_o = machine_i ? !virtual_page_i[63] : enclave_q != in_hole;

endmodule
