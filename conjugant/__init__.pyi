from . import datasets as datasets
from . import testing as testing
from .inference.checking.check import agreement as agreement
from .inference.checking.check import check as check
from .inference.checking.check import nuts as nuts
from .inference.checking.report import Report as Report
from .inference.exact import exact as exact
from .inference.posterior import Posterior as Posterior
from .models.autoregression import AutoRegression as AutoRegression
from .models.coin import Coin as Coin
from .models.errors import DataError as DataError
from .models.errors import ImproperPosteriorError as ImproperPosteriorError
from .models.errors import NotConjugateError as NotConjugateError
from .models.naive_bayes import NaiveBayes as NaiveBayes
from .models.normal_mean import NormalMean as NormalMean
from .models.priors import Flat as Flat
from .models.priors import NormalInverseGamma as NormalInverseGamma
from .models.regression import LinearRegression as LinearRegression

__version__: str
