package wire

// Coverage says how much of a chain an answer speaks for. Through is less than Length only while an index is being built.
type Coverage struct {
	Through int64 `json:"through_seq"`
	Length  int64 `json:"chain_length"`
}
