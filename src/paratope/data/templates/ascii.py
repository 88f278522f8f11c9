"""Names for the bytes that kernels compare with."""

TAB, SPACE, QUOTE, APOSTROPHE, PERCENT, MINUS, DOT, SLASH, BACKSLASH = b"\t \"'%-./\\"
COLON, EQUALS, GREATER, ZERO = b":=>0"
OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_PARENTHESIS = b"[]{)"
CAPITAL_E, CAPITAL_F, CAPITAL_H, CAPITAL_T = b"EFHT"
SMALL_A, SMALL_D, SMALL_E, SMALL_G, SMALL_I, SMALL_N, SMALL_R = b"adeginr"
#: In UTF-8, the first byte of bars, arrows and spinners; and from this on, of East Asian scripts.
SYMBOL_LEAD, IDEOGRAPH_LEAD = 0xE2, 0xE3
