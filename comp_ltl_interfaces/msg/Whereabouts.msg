# The labeler's sign of life: where the robot is, or why that is unknown.
std_msgs/Header header
geometry_msgs/Pose pose      # as the robot reported it
float64 reported_error       # metres by which the localiser says that it may be off
Labels latest                # the latest letter, with the latest position at which it was true
uint16 error_code            # 0 while the pose can be trusted
string error_msg
uint64 instance              # differs for each start of the labeler
string arena                 # digest of its arena
bool events_reset            # it found no record, so all events began as false
