package store

import (
	"encoding/json"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// The types named stored… are the formats of the JSON columns. They repeat types of record on purpose: those are the API's, and
// a change to the API must not be a migration. A JSON name here never changes without one. What else is stored as
// JSON is a format of its own: rules, their changes, amendments and trails, and an instance's status.

// restoring returns a target for Scan that reads a JSON column in its stored form. NULL is that form's zero value.
func restoring[Stored interface{ restore() Record }, Record any](target *Record) pgtype.BytesScanner {
	return bytesScanner(func(column []byte) error {
		var stored Stored
		if column != nil {
			if err := json.Unmarshal(column, &stored); err != nil {
				return err
			}
		}
		*target = stored.restore()
		return nil
	})
}

type bytesScanner func([]byte) error

func (scan bytesScanner) ScanBytes(column []byte) error { return scan(column) }

// mapped converts each item of a list. That of nil is nil, which is stored as NULL.
func mapped[From, To any](list []From, convert func(From) To) []To {
	var converted []To
	for _, item := range list {
		converted = append(converted, convert(item))
	}
	return converted
}

// storedRemark is audit.remark, and a part of a plan.
type storedRemark []storedSentence

type storedSentence struct {
	Code record.Code `json:"code"`
	Args []string    `json:"args,omitempty"`
}

func storeRemark(r record.Remark) storedRemark {
	return mapped(r, func(s record.Sentence) storedSentence { return storedSentence(s) })
}

func (r storedRemark) restore() record.Remark {
	return mapped(r, func(s storedSentence) record.Sentence { return record.Sentence(s) })
}
