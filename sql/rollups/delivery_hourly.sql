-- One row per kiosk, hour, campaign, creative, policy, arm and spot length.

select columns(lambda name: name not like '%cells') from slots;
