# ./run sources this. It builds the message of /tf, and puts it last on the paths so that a real tf2_msgs wins.
when_changed tf2_msgs "$(cd "$root/environment/tf2_msgs" && tail -n +1 ./*.* msg/*)" build tf2_msgs
export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$workspace/install/tf2_msgs/lib/python3.11/site-packages"
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$workspace/install/tf2_msgs/lib"
