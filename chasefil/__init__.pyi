from .cube import HalphaCube as HalphaCube
from .cube import Moments as Moments
from .exceptions import ChasefilError as ChasefilError
from .exceptions import ChasefilWarning as ChasefilWarning
from .exceptions import InputError as InputError
from .exceptions import ReadError as ReadError
from .limb_darkening import LimbDarkening as LimbDarkening
from .limb_darkening import LimbDarkeningModel as LimbDarkeningModel
from .readers.cubes import read_cube as read_cube
from .readers.images import read_image as read_image

__version__: str
