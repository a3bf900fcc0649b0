package traffic

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Stored traffic is a run of entries, each a key and then a cell with its length
// before it, so that a reader can skip what it does not want. In a chunk the key
// is seconds since its start; in an inbox row it is a series. Numbers are varints.
// A field added to the end of a cell must be optional to its reader.

func appendCell(b []byte, c *cell) []byte {
	var scratch [128]byte
	packed := binary.AppendVarint(binary.AppendVarint(c.Pack(scratch[:0]), c.peakPass), c.peakBlock)
	if c.found > 0 {
		packed = binary.AppendVarint(binary.AppendVarint(packed, c.found), c.foundFor)
	}
	return wire.PackBytes(b, packed)
}

// addPacked adds what appendCell wrote after the length.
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

// readInbox adds each series of a row to the cell that into gives for it, if any.
func readInbox(data []byte, into func(series []byte) *cell) error {
	r := wire.Unpacker{Rest: data}
	for len(r.Rest) > 0 {
		if c, packed := into(r.Bytes()), r.Bytes(); c != nil {
			if err := c.addPacked(packed); err != nil {
				return err
			}
		}
	}
	return r.Err
}

func encodeChunk(series string, start int64, line cells[int64]) store.Chunk {
	chunk := store.Chunk{Series: series, Start: start}
	for _, t := range slices.Sorted(maps.Keys(line)) { // which saves each reader the sorting
		c := line[t]
		chunk.Pass += c.Pass
		chunk.Block += c.Block
		chunk.Data = appendCell(binary.AppendVarint(chunk.Data, t-start), c)
	}
	return chunk
}

type chunkEntry struct {
	at   int64
	cell []byte
}

// listChunk appends the chunk's entries of a period, still packed.
func listChunk(entries []chunkEntry, chunk store.Chunk, from, to int64) ([]chunkEntry, error) {
	r := wire.Unpacker{Rest: chunk.Data}
	for len(r.Rest) > 0 {
		if e := (chunkEntry{chunk.Start + r.Number(), r.Bytes()}); from <= e.at && e.at < to {
			entries = append(entries, e)
		}
	}
	return entries, r.Err
}

// readChunk adds the chunk's points of a period to line.
func readChunk(chunk store.Chunk, from, to int64, line cells[int64]) error {
	entries, err := listChunk(make([]chunkEntry, 0, minute), chunk, from, to)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = line.at(entries[i].at).addPacked(entries[i].cell)
	}
	return err
}
