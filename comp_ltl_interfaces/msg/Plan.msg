Leg[] prefix                 # driven once
Leg[] cycle                  # repeated; empty for a finite mission
string[] label_skills        # the pruned abstraction's skills; each may take several legs
float64 length               # metres of the prefix
float64 cycle_length
bool optimal                 # no plan on the roadmap costs less
string[] waits_for           # events that must change before the mission can go on after the prefix
float64 estimated_seconds    # of the prefix, with its dwells and actions
float64 cycle_seconds
string[] given_up            # the wishes that it does not meet
