package daemon

import (
	"time"

	dc "go.temporal.io/server/common/dynamicconfig"

	"github.com/rivet/rivet/internal/temporal/localserver"
)

const (
	unthrottled = 100_000
	// queueReadsPerSecond bounds the delay between the steps of a workflow; Temporal's default is 20.
	queueReadsPerSecond = 500
	queueCheckpoint     = 5 * time.Second
)

// tuning fits Temporal's defaults, which suit a shared cluster, to one user on one machine.
func tuning() dc.StaticClient {
	return dc.StaticClient{
		dc.EnableServerVersionCheck.Key(): false,

		// Latency.
		dc.MatchingNumTaskqueueReadPartitions.Key():  1,
		dc.MatchingNumTaskqueueWritePartitions.Key(): 1,
		dc.EnableEagerWorkflowStart.Key():            true,
		dc.EnableActivityEagerExecution.Key():        true,
		dc.TransferProcessorMaxPollRPS.Key():         queueReadsPerSecond,
		dc.TimerProcessorMaxTimeShift.Key():          100 * time.Millisecond,
		// A run must not depend on the worker service, which starts late.
		dc.EnableParentClosePolicyWorker.Key(): false,
		// A restart goes over the tasks since the last checkpoint before it takes new ones.
		dc.TransferProcessorUpdateAckInterval.Key():   queueCheckpoint,
		dc.TimerProcessorUpdateAckInterval.Key():      queueCheckpoint,
		dc.VisibilityProcessorUpdateAckInterval.Key(): queueCheckpoint,

		// Telling a live worker from a dead one.
		dc.EnableCancelWorkerPollsOnShutdown.Key(): true,
		dc.MatchingLongPollExpirationInterval.Key(): []dc.ConstrainedValue{
			{Constraints: dc.Constraints{Namespace: localserver.Namespace}, Value: localserver.PollInterval},
		},

		// There is no other tenant to protect.
		dc.FrontendRPS.Key():                                            unthrottled,
		dc.FrontendMaxNamespaceRPSPerInstance.Key():                     unthrottled,
		dc.FrontendMaxNamespaceVisibilityRPSPerInstance.Key():           unthrottled,
		dc.FrontendPersistenceMaxQPS.Key():                              unthrottled,
		dc.HistoryRPS.Key():                                             unthrottled,
		dc.HistoryPersistenceMaxQPS.Key():                               unthrottled,
		dc.MatchingRPS.Key():                                            unthrottled,
		dc.MatchingPersistenceMaxQPS.Key():                              unthrottled,
		dc.AdminMatchingNamespaceToPartitionDispatchRate.Key():          unthrottled,
		dc.AdminMatchingNamespaceTaskqueueToPartitionDispatchRate.Key(): unthrottled,

		// Rivet keeps no payload in the SDK's external storage, so no event need be searched for one.
		dc.ExternalPayloadsEnabled.Key(): false,

		// Memory. The default is 128,000 workflows.
		dc.HistoryCacheHostLevelMaxSize.Key():     2048,
		dc.EnableHostLevelEventsCache.Key():       true,
		dc.EventsHostLevelCacheMaxSizeBytes.Key(): 16 << 20,
	}
}
