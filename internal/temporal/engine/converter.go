package engine

import (
	"errors"
	"fmt"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/wire"
)

// DataConverter is Temporal's usual JSON, except that numbers in users' data stay whole, and that
// a workflow gets to refuse its own bad input. Replayers and test environments need it too.
func DataConverter() converter.DataConverter {
	return converter.NewCompositeDataConverter(
		converter.NewNilPayloadConverter(),
		converter.NewByteSlicePayloadConverter(),
		converter.NewProtoJSONPayloadConverter(),
		converter.NewProtoPayloadConverter(),
		wholeNumbers{converter.NewJSONPayloadConverter()},
	)
}

type wholeNumbers struct{ converter.PayloadConverter }

func (wholeNumbers) FromPayload(payload *common.Payload, into any) error {
	err := data.Decode(payload.GetData(), into)
	if bad, isInput := errors.AsType[*wire.BadInput](err); isInput {
		bad.Defer()
	} else if err != nil {
		return fmt.Errorf("%w: %w", converter.ErrUnableToDecode, err)
	}
	return nil
}
