"""Producers and consumers that share a ring of buffers in shared memory."""

from ._participants import (
    PipelineConsumer as PipelineConsumer,
    PipelineProducer as PipelineProducer,
)
from ._pipelines import (
    PipelineAsync as PipelineAsync,
    PipelineCpAsync as PipelineCpAsync,
    PipelineOrder as PipelineOrder,
    PipelineTmaAsync as PipelineTmaAsync,
    PipelineTmaStore as PipelineTmaStore,
)
from ._state import (
    Agent as Agent,
    CooperativeGroup as CooperativeGroup,
    PipelineState as PipelineState,
    PipelineUserType as PipelineUserType,
    make_pipeline_state as make_pipeline_state,
)
from .helpers import (
    MbarrierArray as MbarrierArray,
    NamedBarrier as NamedBarrier,
    PipelineOp as PipelineOp,
    agent_sync as agent_sync,
    arrive as arrive,
    arrive_and_wait as arrive_and_wait,
    arrive_unaligned as arrive_unaligned,
    pipeline_init_arrive as pipeline_init_arrive,
    pipeline_init_wait as pipeline_init_wait,
    sync as sync,
    wait as wait,
    wait_unaligned as wait_unaligned,
)
