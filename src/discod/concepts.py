from dataclasses import dataclass
@dataclass
class Skipped:
    path:str
    reason:str
