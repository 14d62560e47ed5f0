"""Why a cell failed, and whether proposed code can work. Nothing here runs the user's code or a model's."""
