// The sizes, encodings and types of the tree engine. docs/tree-engine.md is its manual.
//
// Inside the engine an address is the number of a 64-byte line. In every string of bytes (a line,
// a key, a block of AES), byte n is bits 8n+7 to 8n.

// A module that is simulated alone uses only some of these.
// verilator lint_off UNUSEDPARAM
package rf_mmt_pkg;

  // Physical memory is 2^17 subtrees of 2^10 pages of 2^6 lines.
  localparam int AddrBits    = 33;
  localparam int SubtreeBits = 17;
  localparam int PageBits    = 27;

  // A tree numbers its lines level by level. The root tree's lowest lines follow its nodes. Last
  // come the tags of the lowest lines, eight to a line.
  localparam int Nodes         = 1 + 32 + 1024;
  localparam int RootLines     = 32768;
  localparam int MetaZoneLines = Nodes + RootLines + RootLines / 8;
  localparam int MetadataLines = Nodes + 65536 / 8;

  typedef logic [AddrBits-1:0]    addr_t;
  typedef logic [SubtreeBits-1:0] subtree_t;
  typedef logic [511:0]           line_t;
  // A node without its tag.
  typedef logic [447:0]           node_t;
  // A number that is never given out twice under one pair of keys. Zero is never given out.
  typedef logic [63:0]            stamp_t;

  // Which writing of a line is the latest: its parent's global counter, and its own local one with
  // the extra counter above it. A minor of zero means never written.
  typedef struct packed {
    logic [63:0] major;
    logic [37:0] minor;
  } counter_t;

  // Where a subtree's metadata is, and the stamp of its top node. All zeros if it is unallocated.
  typedef struct packed {
    logic                allocated;
    logic [AddrBits-1:0] base;
    logic [63:0]         stamp;
  } root_t;

  // TileLink's opcodes on channels A and D, and the two sizes in use, as powers of two.
  localparam logic [2:0] TlPutFullData    = 3'd0;
  localparam logic [2:0] TlPutPartialData = 3'd1;
  localparam logic [2:0] TlArithmeticData = 3'd2;
  localparam logic [2:0] TlLogicalData    = 3'd3;
  localparam logic [2:0] TlGet            = 3'd4;
  localparam logic [2:0] TlIntent         = 3'd5;
  localparam logic [2:0] TlAccessAck      = 3'd0;
  localparam logic [2:0] TlAccessAckData  = 3'd1;
  localparam logic [2:0] TlHintAck        = 3'd2;
  localparam logic [2:0] TlSizeLine       = 3'd6;
  localparam logic [2:0] TlSizeTag        = 3'd3;

  // The opcodes of commands.
  localparam logic [7:0] CmdInit     = 8'd1;
  localparam logic [7:0] CmdAllocate = 8'd2;
  localparam logic [7:0] CmdRevoke   = 8'd3;
  localparam logic [7:0] CmdClear    = 8'd4;

  // Where several apply, a response has the lowest.
  typedef enum logic [3:0] {
    StatusOk             = 4'd0,
    StatusTampered       = 4'd1,
    StatusExhausted      = 4'd2,
    StatusUnknownCommand = 4'd3,
    StatusUnsupported    = 4'd4,
    StatusOutOfRange     = 4'd5,
    StatusMisaligned     = 4'd6,
    StatusUninitialised  = 4'd7,
    StatusInitialised    = 4'd8,
    StatusUnallocated    = 4'd9,
    StatusAllocated      = 4'd10
  } status_e;

  typedef enum logic [3:0] {
    // Requests that need no walk of their own.
    OpInit,
    OpAllocate,
    OpRevoke,
    // Requests that are a walk.
    OpReadPlain,
    OpWritePlain,
    OpRead,
    OpWrite,
    OpClear,
    // The walks that mount and unmount a root.
    OpReadRoot,
    OpWriteRoot
  } op_e;

endpackage
// verilator lint_on UNUSEDPARAM
