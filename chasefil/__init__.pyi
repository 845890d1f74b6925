from .exceptions import ChasefilError as ChasefilError
from .exceptions import ChasefilWarning as ChasefilWarning
from .readers.images import read_image as read_image

__version__: str
