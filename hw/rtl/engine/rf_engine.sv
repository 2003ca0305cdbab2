// The tree engine. It sits between the last cache and memory, and encrypts and checks each 64-byte
// line whose address has bit 63 set. docs/tree-engine.md is its manual.
//
//   commands --+              +---------+        +------+
//              +--> decode -->| control |------->| walk |---------+
//   TileLink --+              | mounts  |        +------+         v
//      ^                      +---------+           |          cipher
//      |                         |   |              v             |
//    front <------ status -------+ anchor        +------+         |
//      ^                                         | path |<-- pad -+
//      +------------------- data ----------------|      |<--> port <--> TileLink
//                                                +------+
//
// Both buses are TileLink Uncached Lightweight, one line wide. The mode registers are beside all
// this: they serve one hart, and each further hart has an rf_mmt_mode of its own.

module rf_engine #(
  parameter int SourceBits = 4
) (
  input  logic                  clk_i,
  input  logic                  rst_ni,

  // {MAC, cipher}, from a source of entropy. Init takes them. They must be new after each reset.
  input  logic [255:0]          keys_i,
  output logic                  locked_o,

  // Commands, from machine mode only.
  input  logic                  cmd_valid_i,
  output logic                  cmd_ready_o,
  input  logic [7:0]            cmd_opcode_i,
  input  logic [63:0]           cmd_number_i,
  input  logic [63:0]           cmd_address_i,
  output logic                  rsp_valid_o,
  input  logic                  rsp_ready_i,

  // The outcome of the command or the access whose response is valid.
  output logic [3:0]            status_o,

  // See rf_mmt_mode.
  input  logic                  csr_we_i,
  input  logic [1:0]            csr_select_i,
  input  logic [63:0]           csr_wdata_i,
  output logic [63:0]           csr_rdata_o,
  input  logic                  machine_i,
  input  logic [63:12]          virtual_page_i,
  output logic                  protect_o,

  // The slave, towards the caches.
  input  logic                  cpu_a_valid_i,
  output logic                  cpu_a_ready_o,
  input  logic [2:0]            cpu_a_opcode_i,
  input  logic [2:0]            cpu_a_param_i,
  input  logic [2:0]            cpu_a_size_i,
  input  logic [SourceBits-1:0] cpu_a_source_i,
  input  logic [63:0]           cpu_a_address_i,
  input  logic [63:0]           cpu_a_mask_i,
  input  logic [511:0]          cpu_a_data_i,
  input  logic                  cpu_a_corrupt_i,
  output logic                  cpu_d_valid_o,
  input  logic                  cpu_d_ready_i,
  output logic [2:0]            cpu_d_opcode_o,
  output logic [1:0]            cpu_d_param_o,
  output logic [2:0]            cpu_d_size_o,
  output logic [SourceBits-1:0] cpu_d_source_o,
  output logic                  cpu_d_sink_o,
  output logic                  cpu_d_denied_o,
  output logic [511:0]          cpu_d_data_o,
  output logic                  cpu_d_corrupt_o,

  // The master, towards memory.
  output logic                  mem_a_valid_o,
  input  logic                  mem_a_ready_i,
  output logic [2:0]            mem_a_opcode_o,
  output logic [2:0]            mem_a_param_o,
  output logic [2:0]            mem_a_size_o,
  output logic [2:0]            mem_a_source_o,
  output logic [38:0]           mem_a_address_o,
  output logic [63:0]           mem_a_mask_o,
  output logic [511:0]          mem_a_data_o,
  output logic                  mem_a_corrupt_o,
  input  logic                  mem_d_valid_i,
  output logic                  mem_d_ready_o,
  input  logic [2:0]            mem_d_opcode_i,
  input  logic [1:0]            mem_d_param_i,
  input  logic [2:0]            mem_d_size_i,
  input  logic [2:0]            mem_d_source_i,
  input  logic                  mem_d_sink_i,
  input  logic                  mem_d_denied_i,
  input  logic [511:0]          mem_d_data_i,
  input  logic                  mem_d_corrupt_i
);

  // The request.
  logic                req, done;
  rf_mmt_pkg::status_e req_status, done_status;
  rf_mmt_pkg::op_e     req_op;
  rf_mmt_pkg::addr_t   req_addr, req_base;
  rf_mmt_pkg::line_t   data;

  // The anchor.
  logic                init, initialised, stamp_left, stamp_take, restamp_roots;
  logic                tampered, exhausted;
  logic [127:0]        cipher_key, mac_key;
  rf_mmt_pkg::addr_t   meta_zone;
  rf_mmt_pkg::stamp_t  stamp, root_of_roots;
  rf_mmt_pkg::status_e lock;

  // The walk.
  logic                walk_req, walk_done, walk_failed, walk_exhausted;
  rf_mmt_pkg::op_e     walk_op;
  rf_mmt_pkg::addr_t   walk_addr, walk_base;
  rf_mmt_pkg::stamp_t  walk_top;
  rf_mmt_pkg::root_t   leaving_root, arriving_root;

  // The path.
  logic                roots, plain, fresh, leaf_arrived, idle, fail;
  logic                consider, renew, displaces, advance, written, change, next;
  logic [1:0]          level;
  logic [5:0]          sibling;
  logic [3:0]          load, store, clear;

  // The cipher.
  logic                pad_clear, pad_start, pad_busy;
  rf_mmt_pkg::line_t   pad;
  rf_mmt_pkg::addr_t   data_addr;
  rf_mmt_pkg::stamp_t  data_major;
  logic [5:0]          data_minor;

  // The port.
  logic                mem_write, mem_error;
  logic [4:0]          mem_ask, mem_end;
  rf_mmt_pkg::addr_t   mem_addr;
  logic [2:0]          mem_tag_word;

  // A response's source says all that these would.
  logic unused_mem_d;

  assign unused_mem_d    = ^{mem_d_opcode_i, mem_d_param_i, mem_d_size_i, mem_d_sink_i};
  assign cpu_d_param_o   = '0;
  assign cpu_d_sink_o    = 1'b0;
  assign mem_a_param_o   = '0;
  assign mem_a_corrupt_o = 1'b0;
  assign mem_d_ready_o   = 1'b1;
  assign locked_o        = lock != rf_mmt_pkg::StatusOk;

  rf_mmt_mode u_mode (
    .clk_i,
    .rst_ni,
    .csr_we_i,
    .csr_select_i,
    .csr_wdata_i,
    .csr_rdata_o,
    .machine_i,
    .virtual_page_i,
    .protect_o
  );

  rf_mmt_front #(.SourceBits(SourceBits)) u_front (
    .clk_i,
    .rst_ni,
    .cmd_valid_i,
    .cmd_ready_o,
    .rsp_valid_o,
    .rsp_ready_i,
    .a_valid_i  (cpu_a_valid_i),
    .a_ready_o  (cpu_a_ready_o),
    .a_opcode_i (cpu_a_opcode_i),
    .a_size_i   (cpu_a_size_i),
    .a_source_i (cpu_a_source_i),
    .d_valid_o  (cpu_d_valid_o),
    .d_ready_i  (cpu_d_ready_i),
    .d_opcode_o (cpu_d_opcode_o),
    .d_size_o   (cpu_d_size_o),
    .d_source_o (cpu_d_source_o),
    .d_denied_o (cpu_d_denied_o),
    .d_data_o   (cpu_d_data_o),
    .d_corrupt_o(cpu_d_corrupt_o),
    .status_o,
    .req_o      (req),
    .done_i     (done),
    .status_i   (done_status),
    .data_i     (data)
  );

  rf_mmt_decode u_decode (
    .cmd_valid_i,
    .cmd_opcode_i,
    .cmd_number_i,
    .cmd_address_i,
    .a_opcode_i (cpu_a_opcode_i),
    .a_param_i  (cpu_a_param_i),
    .a_size_i   (cpu_a_size_i),
    .a_address_i(cpu_a_address_i),
    .a_mask_i   (cpu_a_mask_i),
    .a_corrupt_i(cpu_a_corrupt_i),
    .status_o   (req_status),
    .op_o       (req_op),
    .addr_o     (req_addr),
    .base_o     (req_base)
  );

  rf_mmt_anchor u_anchor (
    .clk_i,
    .rst_ni,
    .init_i         (init),
    .keys_i,
    .meta_zone_i    (req_base),
    .stamp_limit_i  (cmd_number_i),
    .initialised_o  (initialised),
    .cipher_key_o   (cipher_key),
    .mac_key_o      (mac_key),
    .meta_zone_o    (meta_zone),
    .stamp_o        (stamp),
    .stamp_left_o   (stamp_left),
    .stamp_take_i   (stamp_take),
    .restamp_roots_i(restamp_roots),
    .root_of_roots_o(root_of_roots),
    .tampered_i     (tampered),
    .exhausted_i    (exhausted),
    .lock_o         (lock)
  );

  rf_mmt_control u_control (
    .clk_i,
    .rst_ni,
    .req_i           (req),
    .req_status_i    (req_status),
    .req_op_i        (req_op),
    .req_addr_i      (req_addr),
    .req_base_i      (req_base),
    .done_o          (done),
    .status_o        (done_status),
    .init_o          (init),
    .initialised_i   (initialised),
    .meta_zone_i     (meta_zone),
    .stamp_i         (stamp),
    .restamp_roots_o (restamp_roots),
    .root_of_roots_i (root_of_roots),
    .tampered_o      (tampered),
    .exhausted_o     (exhausted),
    .lock_i          (lock),
    .walk_req_o      (walk_req),
    .walk_op_o       (walk_op),
    .walk_addr_o     (walk_addr),
    .walk_base_o     (walk_base),
    .walk_top_o      (walk_top),
    .walk_root_o     (leaving_root),
    .walk_root_i     (arriving_root),
    .walk_done_i     (walk_done),
    .walk_failed_i   (walk_failed),
    .walk_exhausted_i(walk_exhausted)
  );

  rf_mmt_walk u_walk (
    .clk_i,
    .rst_ni,
    .req_i         (walk_req),
    .op_i          (walk_op),
    .done_o        (walk_done),
    .failed_o      (walk_failed),
    .exhausted_o   (walk_exhausted),
    .stamp_left_i  (stamp_left),
    .stamp_take_o  (stamp_take),
    .roots_o       (roots),
    .plain_o       (plain),
    .level_o       (level),
    .sibling_o     (sibling),
    .fresh_o       (fresh),
    .load_o        (load),
    .store_o       (store),
    .clear_o       (clear),
    .leaf_arrived_i(leaf_arrived),
    .idle_i        (idle),
    .fail_i        (fail),
    .consider_o    (consider),
    .renew_i       (renew),
    .displaces_i   (displaces),
    .advance_o     (advance),
    .written_i     (written),
    .change_o      (change),
    .next_o        (next),
    .pad_clear_o   (pad_clear),
    .pad_start_o   (pad_start),
    .pad_busy_i    (pad_busy)
  );

  rf_mmt_path u_path (
    .clk_i,
    .rst_ni,
    .key_i         (mac_key),
    .roots_i       (roots),
    .plain_i       (plain),
    .addr_i        (walk_addr),
    .base_i        (walk_base),
    .top_i         (walk_top),
    .level_i       (level),
    .sibling_i     (sibling),
    .fresh_i       (fresh),
    .stamp_i       (stamp),
    .load_i        (load),
    .store_i       (store),
    .clear_i       (clear),
    .leaf_arrived_o(leaf_arrived),
    .idle_o        (idle),
    .fail_o        (fail),
    .consider_i    (consider),
    .renew_o       (renew),
    .displaces_o   (displaces),
    .advance_i     (advance),
    .written_o     (written),
    .change_i      (change),
    .pad_i         (pad),
    .data_o        (data),
    .root_i        (leaving_root),
    .root_o        (arriving_root),
    .next_i        (next),
    .data_addr_o   (data_addr),
    .data_major_o  (data_major),
    .data_minor_o  (data_minor),
    .mem_ask_o     (mem_ask),
    .mem_source_i  (mem_a_source_o),
    .mem_write_o   (mem_write),
    .mem_addr_o    (mem_addr),
    .mem_tag_word_o(mem_tag_word),
    .mem_wdata_o   (mem_a_data_o),
    .mem_end_i     (mem_end),
    .mem_error_i   (mem_error),
    .mem_rdata_i   (mem_d_data_i)
  );

  // The data of a write waits in the pad while its subtree is mounted. A read clears it.
  rf_mmt_cipher u_cipher (
    .clk_i,
    .rst_ni,
    .key_i  (cipher_key),
    .set_i  (req),
    .data_i (cpu_a_data_i),
    .clear_i(pad_clear),
    .start_i(pad_start),
    .addr_i (data_addr),
    .major_i(data_major),
    .minor_i(data_minor),
    .busy_o (pad_busy),
    .pad_o  (pad)
  );

  rf_mmt_port u_port (
    .clk_i,
    .rst_ni,
    .ask_i      (mem_ask),
    .write_i    (mem_write),
    .addr_i     (mem_addr),
    .tag_word_i (mem_tag_word),
    .end_o      (mem_end),
    .error_o    (mem_error),
    .a_valid_o  (mem_a_valid_o),
    .a_ready_i  (mem_a_ready_i),
    .a_opcode_o (mem_a_opcode_o),
    .a_size_o   (mem_a_size_o),
    .a_source_o (mem_a_source_o),
    .a_address_o(mem_a_address_o),
    .a_mask_o   (mem_a_mask_o),
    .d_valid_i  (mem_d_valid_i),
    .d_source_i (mem_d_source_i),
    .d_denied_i (mem_d_denied_i),
    .d_corrupt_i(mem_d_corrupt_i)
  );

endmodule
