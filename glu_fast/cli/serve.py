"""`glu-fast serve`. The lean install has the same command, so it is written there."""

from glu_serving.command import serve as serve
