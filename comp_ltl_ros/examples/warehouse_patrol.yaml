# A night round of a warehouse, on an occupancy map with a keepout mask:
#   comp-ltl run warehouse_patrol "GF loading_bay & GF valuables & GF fire_exit & G !forklifts" --robot diff_drive
map: maps/warehouse.yaml
start: [2, 10, -1.57]
regions:
  - {name: forklifts, mask: maps/warehouse_forklifts.yaml}
  - {name: charger, rectangle: [0.6, 9.2, 1.4, 10.8]}
  - {name: loading_bay, rectangle: [0.6, 0.6, 4.5, 2.6]}
  - {name: valuables, rectangle: [14.5, 6.6, 16.5, 8]}
  - {name: fire_exit, circle: [20.6, 1.4, 0.7]}
events: [low_battery]
