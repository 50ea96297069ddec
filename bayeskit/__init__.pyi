from . import regression as regression
from . import replicates as replicates
from . import sources as sources
from ._version import __version__ as __version__
from .inference.cautions import ConvergenceWarning as ConvergenceWarning
from .inference.cautions import IdentifiabilityWarning as IdentifiabilityWarning
from .inference.nuts import sample as sample
from .workflow.intervals import credible_interval as credible_interval
