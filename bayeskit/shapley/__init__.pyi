from .explanation import explain as explain
from .export import to_shap as to_shap
from .plots import plot_importance as plot_importance
from .plots import plot_waterfall as plot_waterfall
from .valid_marginal import sample_valid_marginal as sample_valid_marginal
