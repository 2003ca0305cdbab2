// What a call asks of `peer serve`, in its first word.

enum order {
    // Adds one to the second word, and to the first word of each page.
    COUNT,
    // Replies with that many bytes of new pages, each of which starts with its number.
    REPLACE,
    // Replies with pages that it still shares.
    SHARE,
    // Writes a byte, and reads one, before it replies.
    ASK,
    // Writes a byte, and never replies.
    SPIN,
    // Faults.
    DIE,
};
