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

  // The round constant also counts the rounds.
  localparam logic [7:0] FirstRcon = 8'h01;
  localparam logic [7:0] LastRcon  = 8'h36;

  // The S-box inverts in a field that is isomorphic to the standard's, where that takes far fewer
  // gates than a table. A byte there is h y + l, with y^2 = y + Lambda, over GF(16) with
  // z^4 = z + 1. Byte i of a matrix is the image of bit i: IntoTower has the powers of the
  // standard's x, and OutOfTower is its inverse, followed by the S-box's own linear map.
  localparam logic [3:0]  Lambda     = 4'ha;
  localparam logic [63:0] IntoTower  = 64'hd3_42_93_48_28_27_50_01;
  localparam logic [63:0] OutOfTower = 64'h05_6c_65_52_9d_ad_ab_1f;
  localparam logic [63:0] Inverses   = 64'h834a_5c2f_67bd_e910;

  function automatic logic [7:0] apply(logic [63:0] matrix, logic [7:0] b);
    apply = '0;
    for (int i = 0; i < 8; i++) apply = apply ^ (matrix[8 * i +: 8] & {8{b[i]}});
  endfunction

  function automatic logic [3:0] times(logic [3:0] a, logic [3:0] b);
    logic [6:0] p;
    p = {3'b0, a & {4{b[0]}}} ^ {2'b0, a & {4{b[1]}}, 1'b0} ^
        {1'b0, a & {4{b[2]}}, 2'b0} ^ {a & {4{b[3]}}, 3'b0};
    times = p[3:0] ^ {1'b0, p[6:4]} ^ {p[6:4], 1'b0};
  endfunction

  // The inverse is the conjugate, h y + (h + l), over the norm.
  function automatic logic [7:0] sbox(logic [7:0] b);
    logic [3:0] h, l, norm, scale;
    {h, l} = apply(IntoTower, b);
    norm   = times(times(h, h), Lambda) ^ times(h ^ l, l);
    scale  = Inverses[{norm, 2'b0} +: 4];
    sbox   = apply(OutOfTower, {times(h, scale), times(h ^ l, scale)}) ^ 8'h63;
  endfunction

  function automatic logic [7:0] xtime(logic [7:0] b);
    xtime = {b[6:0], 1'b0} ^ (b[7] ? 8'h1b : 8'h00);
  endfunction

  // A word is a column, with row 0 in its low byte.
  function automatic logic [31:0] sub_word(logic [31:0] w);
    sub_word = {sbox(w[31:24]), sbox(w[23:16]), sbox(w[15:8]), sbox(w[7:0])};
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
