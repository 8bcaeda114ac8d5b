<mujoco model="reach">
  <option timestep="0.02" integrator="implicitfast" gravity="0 0 0">
    <flag contact="disable"/>
  </option>
  <visual>
    <headlight ambient=".4 .4 .4" diffuse=".4 .4 .4" specular="0 0 0"/>
  </visual>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1=".45 .6 .75" rgb2=".1 .12 .15" width="256" height="256"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".2 .2 .22" rgb2=".27 .27 .3" width="128" height="128"/>
    <material name="floor" texture="tiles" texrepeat="2 2" texuniform="true" specular="0"/>
    <material name="table" rgba=".8 .78 .72 1" specular="0"/>
    <material name="arm" rgba=".2 .4 .65 1" specular="0"/>
    <material name="gripper" rgba=".12 .12 .12 1" specular="0"/>
    <material name="target" rgba=".9 .05 .05 1" specular="0"/>
  </asset>
  <worldbody>
    <light directional="true" pos="0 0 2" diffuse=".5 .5 .5" specular="0 0 0"/>
    <!-- 0.8 m from the middle of the table, looking 25 degrees down. -->
    <camera name="front" pos="0 -.725 .338" euler="65 0 0"/>
    <geom name="floor" type="plane" pos="0 0 -.4" size="1.5 1.5 .1" material="floor"/>
    <geom name="table" type="box" pos="0 0 -.2" size=".28 .28 .2" material="table"/>
    <geom name="target" type="cylinder" pos="0 0 .002" size=".02 .002" material="target"/>
    <body name="gripper" pos="0 0 .03">
      <joint name="x" type="slide" axis="1 0 0" range="-.25 .25" damping="1"/>
      <joint name="y" type="slide" axis="0 1 0" range="-.25 .25" damping="1"/>
      <geom name="fingers" type="box" pos="0 0 .03" size=".008 .008 .03" material="gripper" mass=".2"/>
      <geom name="palm" type="box" pos="0 0 .085" size=".04 .02 .025" material="gripper" mass=".3"/>
      <geom name="forearm" type="capsule" fromto="0 0 .14 0 0 .4" size=".03" material="arm" mass=".5"/>
    </body>
  </worldbody>
  <actuator>
    <!-- A full command is 1.25 m/s: 5 cm in a control step. -->
    <velocity joint="x" gear=".8" kv="3000" ctrlrange="-1 1"/>
    <velocity joint="y" gear=".8" kv="3000" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
