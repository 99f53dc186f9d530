package bolt

import (
	"encoding/binary"
	"time"

	"github.com/countersign/countersign/functions/table"
)

// The file has two buckets. Integers are big-endian, and times are Unix seconds with 0 for never.
//
//	items:    uint32 len(PK), PK, SK     →  int64 expiry, uint32 len(tag), tag, data
//	expiries: int64 expiry, an item's key →  nothing
//
// An entry in expiries is only a hint: the item may have been replaced since.
var (
	itemsBucket    = []byte("items")
	expiriesBucket = []byte("expiries")
)

const (
	timeSize   = 8
	headerSize = timeSize + 4
)

func encodeKey(key table.Key) []byte {
	out := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(key.PK)+len(key.SK)), uint32(len(key.PK)))
	return append(append(out, key.PK...), key.SK...)
}

func appendTime(out []byte, t time.Time) []byte {
	var seconds int64
	if !t.IsZero() {
		seconds = max(t.Unix(), 1)
	}
	return binary.BigEndian.AppendUint64(out, uint64(seconds))
}

func encode(item table.Item) []byte {
	out := appendTime(make([]byte, 0, headerSize+len(item.Tag)+len(item.Data)), item.Expires)
	out = binary.BigEndian.AppendUint32(out, uint32(len(item.Tag)))
	return append(append(out, item.Tag...), item.Data...)
}

// decode copies what it returns, because value lives only as long as its transaction.
// A damaged value gives an item with nothing in it, as on DynamoDB. Its reader
// refuses that, where an error would hide the other items of its partition.
func decode(key table.Key, value []byte) table.Item {
	if len(value) < headerSize || int64(binary.BigEndian.Uint32(value[timeSize:])) > int64(len(value)-headerSize) {
		return table.Item{Key: key}
	}
	dataAt := headerSize + int(binary.BigEndian.Uint32(value[timeSize:]))
	item := table.Item{Key: key, Tag: string(value[headerSize:dataAt]), Data: append([]byte(nil), value[dataAt:]...)}
	if seconds := int64(binary.BigEndian.Uint64(value)); seconds != 0 {
		item.Expires = time.Unix(seconds, 0).UTC()
	}
	return item
}
