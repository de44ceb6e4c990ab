package engine

import (
	"fmt"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/rivet/rivet/internal/data"
)

// DataConverter is Temporal's usual JSON, except that numbers in users' data stay whole.
// Replayers and test environments need it too.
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
	if err := data.Decode(payload.GetData(), into); err != nil {
		return fmt.Errorf("%w: %w", converter.ErrUnableToDecode, err)
	}
	return nil
}
