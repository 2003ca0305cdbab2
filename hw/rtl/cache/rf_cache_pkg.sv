// The cache's requests and answers, and the shape of a line.
package rf_cache_pkg;

  // A line is eight words of eight bytes.
  localparam int unsigned ByteBits   = 3;
  localparam int unsigned WordBits   = 3;
  localparam int unsigned OffsetBits = WordBits + ByteBits;

  typedef enum logic [1:0] {
    OpRead   = 2'd0,
    OpWrite  = 2'd1,
    OpLock   = 2'd2,
    OpUnlock = 2'd3
  } op_e;

  // A refused lock or unlock changes nothing.
  typedef enum logic [2:0] {
    StatusOk        = 3'd0,
    StatusBusError  = 3'd1,  // Memory refused a word of the line.
    StatusDenied    = 3'd2,  // The core is not in machine mode, or the cache has no locking.
    StatusWays      = 3'd3,  // The lock asked for no ways, or would have left none to share.
    StatusLocked    = 3'd4,  // The core holds a lock already.
    StatusNotLocked = 3'd5   // The core holds no lock.
  } status_e;

endpackage
