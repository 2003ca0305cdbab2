// The formats of Sv39 (Privileged ISA 1.12), and the walker's registers.
package rf_walker_pkg;

  localparam int unsigned PpnWidth = 44;

  typedef enum logic [1:0] {
    PrivUser       = 2'd0,
    PrivSupervisor = 2'd1,
    PrivMachine    = 2'd3
  } priv_e;

  typedef enum logic [1:0] {
    AccessLoad  = 2'd0,
    AccessStore = 2'd1,
    AccessFetch = 2'd2
  } access_e;

  typedef enum logic [1:0] {
    FaultNone   = 2'd0,
    FaultPage   = 2'd1,
    FaultAccess = 2'd2,
    FaultGuard  = 2'd3   // The check failed. The core must not delegate this trap.
  } fault_e;

  localparam logic [1:0] LevelLeaf   = 2'd0;
  localparam logic [1:0] LevelMiddle = 2'd1;
  localparam logic [1:0] LevelRoot   = 2'd2;

  typedef struct packed {
    logic [9:0]          reserved;  // With the bits of Svnapot and Svpbmt
    logic [PpnWidth-1:0] ppn;
    logic [1:0]          rsw;
    logic                d;
    logic                a;
    logic                g;
    logic                u;
    logic                x;
    logic                w;
    logic                r;
    logic                v;
  } pte_t;

  localparam logic [3:0] SatpBare = 4'd0;
  localparam logic [3:0] SatpSv39 = 4'd8;

  // Bits 9:8 of a register's number are the lowest mode that may use it. Ours are in the range that
  // the ISA leaves to custom registers of machine mode.
  localparam logic [11:0] CsrSatp    = 12'h180;
  localparam logic [11:0] CsrControl = 12'h7c0;
  localparam logic [11:0] CsrBound0  = 12'h7c4;
  localparam logic [11:0] CsrBound1  = 12'h7c5;
  localparam logic [11:0] CsrBound2  = 12'h7c6;
  localparam logic [11:0] CsrBound3  = 12'h7c7;

  typedef struct packed {
    logic readable;  // The host may map the table area, read-only.
    logic enclave;   // User mode is an enclave.
    logic guard;     // The check is on.
  } control_t;

  // The table area, in page numbers: the first of each part, and the first after the area.
  typedef struct packed {
    logic [PpnWidth-1:0] limit;
    logic [PpnWidth-1:0] roots;
    logic [PpnWidth-1:0] middles;
    logic [PpnWidth-1:0] leaves;
  } area_t;

  // The bits of a page number that a leaf at this level takes from the virtual address.
  function automatic logic [PpnWidth-1:0] span_mask(logic [1:0] level);
    span_mask = {{(PpnWidth - 18){1'b0}}, {9{level == LevelRoot}}, {9{level != LevelLeaf}}};
  endfunction

endpackage
