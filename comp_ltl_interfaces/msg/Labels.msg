# One letter of the robot's word, published when the true propositions change.
std_msgs/Header header
string[] labels              # every true proposition, events included, sorted
geometry_msgs/Point position # a point at which they are true
bool guessed                 # the letter lies on the line of a jump of the pose
uint64 session               # changes when the labeler may have missed letters
uint64 sequence              # counts the session's letters from 1, so that a loss shows
string arena                 # digest of the arena; the first letter in a new one may repeat the last
