package traffic

import (
	"cmp"
	"encoding/binary"

	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Stored traffic is a run of entries, each a key and then a cell with its length
// before it, so that a reader can skip what it does not want. In a chunk the key
// is seconds since its start; in an inbox row it is a series. Numbers are varints.
// A field added to the end of a cell must be optional to its reader.

func appendCell(b []byte, c *cell) []byte {
	var scratch [128]byte
	return wire.PackBytes(b, packCell(scratch[:0], c))
}

func packCell(b []byte, c *cell) []byte {
	b = binary.AppendVarint(binary.AppendVarint(c.Pack(b), c.peakPass), c.peakBlock)
	if c.found > 0 {
		b = binary.AppendVarint(binary.AppendVarint(b, c.found), c.foundFor)
	}
	return b
}

// addPacked adds what packCell wrote.
func (c *cell) addPacked(data []byte) error {
	r := wire.Unpacker{Rest: data}
	r.AddCounts(&c.Counts)
	c.raisePeaks(r.Number(), r.Number())
	if len(r.Rest) > 0 {
		c.found += r.Number()
		c.foundFor += r.Number()
	}
	return r.Err
}

func appendInbox(data []byte, series cells[string]) []byte {
	for key, c := range series {
		data = appendCell(wire.PackBytes(data, key), c)
	}
	return data
}

// listInbox visits each series of a row with its cell, still packed.
func listInbox(data []byte, visit func(series, packed []byte) error) error {
	r := wire.Unpacker{Rest: data}
	for len(r.Rest) > 0 {
		if err := visit(r.Bytes(), r.Bytes()); err != nil {
			return err
		}
	}
	return r.Err
}

// readInbox adds each series of a row to the cell that into gives for it, if any.
func readInbox(data []byte, into func(series []byte) *cell) error {
	return listInbox(data, func(series, packed []byte) error {
		if c := into(series); c != nil {
			return c.addPacked(packed)
		}
		return nil
	})
}

// appendPoint adds a cell to the end of a chunk.
func appendPoint(chunk *store.Chunk, at int64, c *cell) {
	chunk.Data = appendCell(binary.AppendVarint(chunk.Data, at-chunk.Start), c)
}

// appendEntry is appendPoint for a cell that is packed.
func appendEntry(chunk *store.Chunk, e chunkEntry) {
	chunk.Data = wire.PackBytes(binary.AppendVarint(chunk.Data, e.at-chunk.Start), e.cell)
}

type chunkEntry struct {
	at   int64
	cell []byte
}

func byTime(a, b chunkEntry) int { return cmp.Compare(a.at, b.at) }

// eachEntry visits the chunk's entries of a period, still packed.
func eachEntry(chunk store.Chunk, from, to int64, visit func(chunkEntry) error) error {
	r := wire.Unpacker{Rest: chunk.Data}
	for len(r.Rest) > 0 {
		if e := (chunkEntry{chunk.Start + r.Number(), r.Bytes()}); from <= e.at && e.at < to {
			if err := visit(e); err != nil {
				return err
			}
		}
	}
	return r.Err
}

// listChunk appends those entries.
func listChunk(entries []chunkEntry, chunk store.Chunk, from, to int64) ([]chunkEntry, error) {
	err := eachEntry(chunk, from, to, func(e chunkEntry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// readChunk adds each of the chunk's points of a period to the cell that into gives for its time.
func readChunk(chunk store.Chunk, from, to int64, into func(at int64) *cell) error {
	return eachEntry(chunk, from, to, func(e chunkEntry) error { return into(e.at).addPacked(e.cell) })
}
