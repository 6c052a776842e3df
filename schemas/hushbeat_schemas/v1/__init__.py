"""Version 1 of the plan, the lock file and the report. Devices in the field read these: never edit
what they accept or mean. A change is a new version, in a package beside this one.
"""
