// AES-128 encryption (FIPS 197), at one round a cycle, with the key expanded as it goes.
//
// busy_o is high for the ten cycles after start_i, and block_o is valid from then on. The time does
// not depend on the key or the data. Nothing here resists an analysis of power.

module rf_aes128 (
  input  logic         clk_i,
  input  logic         rst_ni,

  input  logic         start_i,
  input  logic [127:0] key_i,
  input  logic [127:0] block_i,

  output logic         busy_o,
  output logic [127:0] block_o
);

  // As the standard prints it, so entry 0 is the top byte.
  localparam logic [2047:0] SBox = {
    128'h63_7c_77_7b_f2_6b_6f_c5_30_01_67_2b_fe_d7_ab_76,
    128'hca_82_c9_7d_fa_59_47_f0_ad_d4_a2_af_9c_a4_72_c0,
    128'hb7_fd_93_26_36_3f_f7_cc_34_a5_e5_f1_71_d8_31_15,
    128'h04_c7_23_c3_18_96_05_9a_07_12_80_e2_eb_27_b2_75,
    128'h09_83_2c_1a_1b_6e_5a_a0_52_3b_d6_b3_29_e3_2f_84,
    128'h53_d1_00_ed_20_fc_b1_5b_6a_cb_be_39_4a_4c_58_cf,
    128'hd0_ef_aa_fb_43_4d_33_85_45_f9_02_7f_50_3c_9f_a8,
    128'h51_a3_40_8f_92_9d_38_f5_bc_b6_da_21_10_ff_f3_d2,
    128'hcd_0c_13_ec_5f_97_44_17_c4_a7_7e_3d_64_5d_19_73,
    128'h60_81_4f_dc_22_2a_90_88_46_ee_b8_14_de_5e_0b_db,
    128'he0_32_3a_0a_49_06_24_5c_c2_d3_ac_62_91_95_e4_79,
    128'he7_c8_37_6d_8d_d5_4e_a9_6c_56_f4_ea_65_7a_ae_08,
    128'hba_78_25_2e_1c_a6_b4_c6_e8_dd_74_1f_4b_bd_8b_8a,
    128'h70_3e_b5_66_48_03_f6_0e_61_35_57_b9_86_c1_1d_9e,
    128'he1_f8_98_11_69_d9_8e_94_9b_1e_87_e9_ce_55_28_df,
    128'h8c_a1_89_0d_bf_e6_42_68_41_99_2d_0f_b0_54_bb_16
  };

  // The round constant also counts the rounds.
  localparam logic [7:0] FirstRcon = 8'h01;
  localparam logic [7:0] LastRcon  = 8'h36;

  function automatic logic [7:0] xtime(logic [7:0] b);
    xtime = {b[6:0], 1'b0} ^ (b[7] ? 8'h1b : 8'h00);
  endfunction

  // A word is a column, with row 0 in its low byte.
  function automatic logic [31:0] sub_word(logic [31:0] w);
    sub_word = {SBox[{~w[31:24], 3'b0} +: 8], SBox[{~w[23:16], 3'b0} +: 8],
                SBox[{~w[15:8], 3'b0} +: 8], SBox[{~w[7:0], 3'b0} +: 8]};
  endfunction

  // Row r becomes 2 w[r] + 3 w[r+1] + w[r+2] + w[r+3].
  function automatic logic [31:0] mix_column(logic [31:0] w);
    logic [31:0] next, pairs;
    next  = {w[7:0], w[31:8]};
    pairs = w ^ next;
    mix_column = {xtime(pairs[31:24]), xtime(pairs[23:16]), xtime(pairs[15:8]), xtime(pairs[7:0])} ^
                 next ^ {pairs[15:0], pairs[31:16]};
  endfunction

  // SubBytes, ShiftRows and, but for the last round, MixColumns.
  function automatic logic [127:0] scramble(logic [127:0] s, logic last);
    logic [31:0] w;
    for (int c = 0; c < 4; c++) begin
      w = sub_word({s[(c + 3) % 4 * 32 + 24 +: 8], s[(c + 2) % 4 * 32 + 16 +: 8],
                    s[(c + 1) % 4 * 32 + 8 +: 8], s[c * 32 +: 8]});
      scramble[c * 32 +: 32] = last ? w : mix_column(w);
    end
  endfunction

  function automatic logic [127:0] next_key(logic [127:0] k, logic [7:0] rcon);
    logic [31:0] w;
    w = sub_word({k[103:96], k[127:104]}) ^ {24'b0, rcon};
    for (int c = 0; c < 4; c++) begin
      w = w ^ k[c * 32 +: 32];
      next_key[c * 32 +: 32] = w;
    end
  endfunction

  // A round's key is added at the start of the next, which keeps the key schedule off the path
  // through the state's S-boxes.
  logic [127:0] state_q, key_q;
  logic [7:0]   rcon_q;

  assign block_o = state_q ^ key_q;

  always_ff @(posedge clk_i or negedge rst_ni) begin
    if (!rst_ni) begin
      busy_o <= 1'b0;
    end else begin
      busy_o <= start_i | (busy_o & (rcon_q != LastRcon));
    end
  end

  always_ff @(posedge clk_i) begin
    if (start_i) begin
      state_q <= block_i;
      key_q   <= key_i;
      rcon_q  <= FirstRcon;
    end else if (busy_o) begin
      state_q <= scramble(block_o, rcon_q == LastRcon);
      key_q   <= next_key(key_q, rcon_q);
      rcon_q  <= xtime(rcon_q);
    end
  end

`ifndef SYNTHESIS
  // verilator lint_off SYNCASYNCNET
  StartsWhenIdle: assert property (@(posedge clk_i) disable iff (!rst_ni) start_i |-> !busy_o);
  // verilator lint_on SYNCASYNCNET
`endif

endmodule
