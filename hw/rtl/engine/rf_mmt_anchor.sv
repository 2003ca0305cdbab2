// What every check rests on, and what never leaves the chip: the keys, the root of roots, the next
// stamp and the lock. Only a reset undoes the initialisation or the lock.

module rf_mmt_anchor (
  input  logic                clk_i,
  input  logic                rst_ni,

  input  logic                init_i,
  input  logic [255:0]        keys_i,
  input  rf_mmt_pkg::addr_t   meta_zone_i,
  input  rf_mmt_pkg::stamp_t  stamp_limit_i,
  output logic                initialised_o,
  output logic [127:0]        cipher_key_o,
  output logic [127:0]        mac_key_o,
  output rf_mmt_pkg::addr_t   meta_zone_o,

  output rf_mmt_pkg::stamp_t  stamp_o,
  output logic                stamp_left_o,
  input  logic                stamp_take_i,

  // Makes stamp_o the stamp of the root tree's top node.
  input  logic                restamp_roots_i,
  output rf_mmt_pkg::stamp_t  root_of_roots_o,

  input  logic                tampered_i,
  input  logic                exhausted_i,
  output rf_mmt_pkg::status_e lock_o
);

  rf_mmt_pkg::stamp_t stamp_limit_q;

  assign stamp_left_o = stamp_o < stamp_limit_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      initialised_o   <= 1'b0;
      cipher_key_o    <= '0;
      mac_key_o       <= '0;
      meta_zone_o     <= '0;
      stamp_limit_q   <= '0;
      stamp_o         <= 64'd1;
      root_of_roots_o <= '0;
      lock_o          <= rf_mmt_pkg::StatusOk;
    end else begin
      if (init_i) begin
        initialised_o             <= 1'b1;
        {mac_key_o, cipher_key_o} <= keys_i;
        meta_zone_o               <= meta_zone_i;
        stamp_limit_q             <= stamp_limit_i;
      end
      if (stamp_take_i) stamp_o <= stamp_o + 64'd1;
      if (restamp_roots_i) root_of_roots_o <= stamp_o;
      if (tampered_i) lock_o <= rf_mmt_pkg::StatusTampered;
      else if (exhausted_i) lock_o <= rf_mmt_pkg::StatusExhausted;
    end
  end

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  InitialisedOnce: assert property (@(posedge clk_i) disable iff (!rst_ni)
      init_i |-> !initialised_o);
  TopIsTaken: assert property (@(posedge clk_i) disable iff (!rst_ni)
      restamp_roots_i |-> stamp_take_i);
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
