// The walker's registers: satp, and with the check its control bits and the table area's bounds.
//
// An illegal access changes nothing and reads as zero.
module rf_walker_csr #(
  parameter bit Check = 1'b1
) (
  input  logic                               clk_i,
  input  logic                               rst_ni,

  input  logic                               en_i,
  input  logic                               we_i,
  input  logic [1:0]                         priv_i,
  input  logic [11:0]                        addr_i,
  input  logic [63:0]                        wdata_i,
  output logic [63:0]                        rdata_o,
  output logic                               illegal_o,

  output logic                               sv39_o,
  output logic [rf_walker_pkg::PpnWidth-1:0] root_o,
  output rf_walker_pkg::control_t            control_o,
  output rf_walker_pkg::area_t               area_o
);

  ////////////
  // Decode //
  ////////////

  logic [63:0] value;
  logic        exists, write;
  logic        to_bare, to_sv39, leaves_guard;

  always_comb begin
    value  = '0;
    exists = Check;
    unique case (addr_i)
      rf_walker_pkg::CsrSatp: begin
        value  = {sv39_o ? rf_walker_pkg::SatpSv39 : rf_walker_pkg::SatpBare, 16'b0, root_o};
        exists = 1'b1;
      end
      rf_walker_pkg::CsrControl: value[2:0]   = control_o;
      rf_walker_pkg::CsrBound0:  value[55:12] = area_o.leaves;
      rf_walker_pkg::CsrBound1:  value[55:12] = area_o.middles;
      rf_walker_pkg::CsrBound2:  value[55:12] = area_o.roots;
      rf_walker_pkg::CsrBound3:  value[55:12] = area_o.limit;
      default:                   exists       = 1'b0;
    endcase
  end

  assign to_bare = (addr_i == rf_walker_pkg::CsrSatp) & (wdata_i[63:60] == rf_walker_pkg::SatpBare);
  assign to_sv39 = (addr_i == rf_walker_pkg::CsrSatp) & (wdata_i[63:60] == rf_walker_pkg::SatpSv39);

  assign leaves_guard = we_i & to_bare & control_o.guard & (priv_i != rf_walker_pkg::PrivMachine);

  assign illegal_o = ~exists | (priv_i < addr_i[9:8]) | leaves_guard;
  assign rdata_o   = illegal_o ? '0 : value;
  assign write     = en_i & we_i & ~illegal_o;

  ///////////////
  // Registers //
  ///////////////

  logic                               sv39_q;
  logic [rf_walker_pkg::PpnWidth-1:0] root_q;
  rf_walker_pkg::control_t            control_q;
  rf_walker_pkg::area_t               area_q;

  // The ISA has a write with any other mode ignored whole.
  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      sv39_q <= 1'b0;
      root_q <= '0;
    end else if (write && (to_bare || to_sv39)) begin
      sv39_q <= to_sv39;
      root_q <= wdata_i[rf_walker_pkg::PpnWidth-1:0];
    end
  end

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      control_q <= '0;
      area_q    <= '0;
    end else if (Check && write) begin
      unique case (addr_i)
        rf_walker_pkg::CsrControl: control_q      <= wdata_i[2:0];
        rf_walker_pkg::CsrBound0:  area_q.leaves  <= wdata_i[55:12];
        rf_walker_pkg::CsrBound1:  area_q.middles <= wdata_i[55:12];
        rf_walker_pkg::CsrBound2:  area_q.roots   <= wdata_i[55:12];
        rf_walker_pkg::CsrBound3:  area_q.limit   <= wdata_i[55:12];
        default: ;
      endcase
    end
  end

  assign sv39_o    = sv39_q;
  assign root_o    = root_q;
  assign control_o = control_q;
  assign area_o    = area_q;

  // No register has an address-space identifier, or an address of over 56 bits.
  logic unused_wdata;
  assign unused_wdata = ^wdata_i[59:rf_walker_pkg::PpnWidth];

endmodule
