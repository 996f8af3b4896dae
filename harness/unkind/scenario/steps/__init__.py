"""One class for each step. Importing a module registers its steps."""

from unkind.scenario.steps import checks, controllers, exploring, injections, objects, tokens

__all__ = ["checks", "controllers", "exploring", "injections", "objects", "tokens"]
