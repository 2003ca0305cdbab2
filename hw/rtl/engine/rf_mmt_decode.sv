// Turns a command, or else a message on channel A, into a request. It refuses what would be wrong
// in any state, so no address that the rest of the engine forms can leave physical memory.

module rf_mmt_decode (
  input  logic                cmd_valid_i,
  input  logic [7:0]          cmd_opcode_i,
  input  logic [63:0]         cmd_number_i,
  input  logic [63:0]         cmd_address_i,

  input  logic [2:0]          a_opcode_i,
  input  logic [2:0]          a_param_i,
  input  logic [2:0]          a_size_i,
  input  logic [63:0]         a_address_i,
  input  logic [63:0]         a_mask_i,
  input  logic                a_corrupt_i,

  output rf_mmt_pkg::status_e status_o,
  output rf_mmt_pkg::op_e     op_o,
  // A line of what the request is about, and the first of the memory that it gives the engine.
  output rf_mmt_pkg::addr_t   addr_o,
  output rf_mmt_pkg::addr_t   base_o
);

  // The highest address at which each thing still fits.
  localparam logic [63:0] Lines        = 64'd1 << rf_mmt_pkg::AddrBits;
  localparam logic [63:0] LastLine     = (Lines - 64'd1) << 6;
  localparam logic [63:0] LastMetaZone = (Lines - 64'(rf_mmt_pkg::MetaZoneLines)) << 6;
  localparam logic [63:0] LastMetadata = (Lines - 64'(rf_mmt_pkg::MetadataLines)) << 6;

  logic is_get, is_put, is_line, is_protected, is_subtree;
  logic known, in_range, aligned;

  assign is_get  = a_opcode_i == rf_mmt_pkg::TlGet;
  assign is_put  = a_opcode_i == rf_mmt_pkg::TlPutFullData ||
                   a_opcode_i == rf_mmt_pkg::TlPutPartialData;
  assign is_line = a_size_i == rf_mmt_pkg::TlSizeLine && a_mask_i == '1;

  assign is_protected = a_address_i[63];
  assign is_subtree   = cmd_number_i[63:rf_mmt_pkg::SubtreeBits] == '0;
  assign base_o       = cmd_address_i[38:6];

  always_comb begin
    op_o     = rf_mmt_pkg::OpInit;
    addr_o   = {cmd_number_i[16:0], 16'b0};
    known    = 1'b1;
    in_range = 1'b1;
    aligned  = 1'b1;

    if (!cmd_valid_i) begin
      if (is_get && is_protected) op_o = rf_mmt_pkg::OpRead;
      else if (is_get) op_o = rf_mmt_pkg::OpReadPlain;
      else if (is_protected) op_o = rf_mmt_pkg::OpWrite;
      else op_o = rf_mmt_pkg::OpWritePlain;
      addr_o   = a_address_i[38:6];
      known    = (is_get || is_put) && is_line && a_param_i == '0 && !a_corrupt_i;
      in_range = {1'b0, a_address_i[62:0]} <= LastLine;
      aligned  = a_address_i[5:0] == '0;
    end else begin
      unique case (cmd_opcode_i)
        rf_mmt_pkg::CmdInit: begin
          in_range = cmd_address_i <= LastMetaZone;
          aligned  = cmd_address_i[5:0] == '0;
        end
        rf_mmt_pkg::CmdAllocate: begin
          op_o     = rf_mmt_pkg::OpAllocate;
          in_range = is_subtree && cmd_address_i <= LastMetadata;
          aligned  = cmd_address_i[5:0] == '0;
        end
        rf_mmt_pkg::CmdRevoke: begin
          op_o     = rf_mmt_pkg::OpRevoke;
          in_range = is_subtree;
        end
        rf_mmt_pkg::CmdClear: begin
          op_o     = rf_mmt_pkg::OpClear;
          addr_o   = {cmd_number_i[26:0], 6'b0};
          in_range = cmd_number_i[63:rf_mmt_pkg::PageBits] == '0;
        end
        default: known = 1'b0;
      endcase
    end

    if (!known && cmd_valid_i) status_o = rf_mmt_pkg::StatusUnknownCommand;
    else if (!known) status_o = rf_mmt_pkg::StatusUnsupported;
    else if (!in_range) status_o = rf_mmt_pkg::StatusOutOfRange;
    else if (!aligned) status_o = rf_mmt_pkg::StatusMisaligned;
    else status_o = rf_mmt_pkg::StatusOk;
  end

endmodule
