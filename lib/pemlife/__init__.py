"""Ageing, remaining life and next voltage of PEM fuel cell stacks.

    import pemlife

    health = pemlife.indicator("bench.csv")
    print(pemlife.outlook(health, loss_percent=[5, 10]))

`__init__.pyi` lists the names. Each loads its module when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
