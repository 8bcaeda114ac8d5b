# Barkour follows velocity commands, with only what the real robot senses.
#     ldg train --env=examples/barkour.yaml --steps=3e6 --discount=0.975
model: package://mujoco/mjx/test_data/barkour_v0/assets/barkour_v0_mjx.xml
keyframe: standing
command_steps: 500

goal: velocity
command_forward: [0.0, 1.0]
command_sideways: [-0.2, 0.2]
command_turn: [-1.0, 1.0]
healthy_height: [0.13, 0.5]
healthy_tilt: 60
healthy_reward: 0

action_scale: 0.5
action_cost: 0.05
action_rate_cost: 0.2
torque_cost: 0.001

sensors: onboard
noise:
  gravity: 0.02
  angular_velocity: 0.1
  joint_position: 0.01
  joint_velocity: 0.3
latency_steps: [0, 1]
push: 20
push_every: 100

randomize:
  mass: {"*": [0.9, 1.1], chassis: [0.8, 1.3]}
  center_of_mass: {chassis: [-0.02, 0.02]}
  friction: [0.6, 1.2]
  armature: [0.8, 1.2]
  gains: [0.85, 1.15]
